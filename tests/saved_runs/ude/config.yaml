physics:
  nodes: 2
  equations:
    y: 1 - k * y - loss
  states:
    y: 0
  parameters:
    k:
      fit: 1
      min: 0
      per_node: true
      per_episode: false
    loss:
      network:
        inputs: [y]
        hidden: [3]
        activation: tanh
        skip: true
        output_gain: 0.01
        embedding: 0
time:
  end: 2
  output: 0.5
data:
  simulate:
    parameters:
      k:
        nodes: [0.3, 0.6]
      loss:
        expr: 0.2 * y^2
    noise: 0
    seed: 0
train:
  ensemble: 2
  optimizers:
    - levenberg_marquardt:
        iterations: 5
  method: ude
  precision: float64
  seed: 0
  patience: 30
solver:
  method: auto
  rtol: 1e-08
  atol: 1e-12
  max_steps: 2000000
  gradient: backprop
