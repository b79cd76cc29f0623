# Inertia and damping from 50 noisy samples of the angle, starting a factor of two off.
physics:
  module: swing
  parameters:
    inertia: {fit: 10, min: 0}
    damping: {fit: 0.1, min: 0}
    p_max: {steps: [[0, 2.1], [0.1, 0], [0.2, 2.1]]}
time: {start: 0, end: 2, output: 0.001}
data:
  simulate:
    parameters: {inertia: 5, damping: 0.05}
    samples: 50
    noise: 0.1 * pi / 180
  observe: [delta]
train:
  method: pinn
