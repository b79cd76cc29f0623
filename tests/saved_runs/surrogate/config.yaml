physics:
  equations:
    y: -k * y
  states:
    y:
      range: [0, 2]
      periodic: false
  parameters:
    k:
      range: [0, 1]
      periodic: false
time:
  end: 2
  output: 0.5
train:
  method: pinn
  horizon: 0.25
  tolerance: 0.01
  points: 100
  network:
    hidden: [4]
    activation: tanh
    skip: true
    output_gain: 0.1
  optimizers:
    - levenberg_marquardt:
        iterations: 10
  precision: float64
  seed: 0
solver:
  method: auto
  rtol: 1e-08
  atol: 1e-12
  max_steps: 2000000
  gradient: backprop
