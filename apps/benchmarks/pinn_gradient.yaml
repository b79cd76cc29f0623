# The gradient of a plain PINN's loss: 4 x 64 tanh at 2,000 points.
physics:
  module: swing
  parameters:
    p_max: {steps: [[0, 2.1], [0.1, 0], [0.2, 2.1]]}
time: {end: 2}
train:
  method: pinn
  tolerance: 100   # It is timed, not trained.
  precision: float32
  initial: soft
  network: {hidden: [64, 64, 64, 64]}
  optimizers:
    - adam: {iterations: 300}
