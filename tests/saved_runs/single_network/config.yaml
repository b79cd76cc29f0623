physics:
  equations:
    y: -k * y
  states:
    y: 1
  parameters:
    k: 0.5
time:
  end: 2
  output: 0.5
train:
  method: pinn
  tolerance: 0.01
  points: 20
  network:
    hidden: [4]
    activation: tanh
    skip: false
    output_gain: 1
  optimizers:
    - levenberg_marquardt:
        iterations: 10
  precision: float64
  seed: 0
  windows: 1
  initial: exact
  resample: false
  weights:
    physics: 1
    data: 1
    initial: 1
solver:
  method: auto
  rtol: 1e-08
  atol: 1e-12
  max_steps: 2000000
  gradient: backprop
