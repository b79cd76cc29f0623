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
  precision: float64
  seed: 0
  windows: auto
  tolerance: 0.0001
  units: 20
  patience: 30
solver:
  method: auto
  rtol: 1e-08
  atol: 1e-12
  max_steps: 2000000
  gradient: backprop
