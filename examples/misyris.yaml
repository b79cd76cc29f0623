# The benchmark of Misyris, Venzke and Chatzivasileiadis (2020), as a surrogate with no labelled data.
physics:
  equations:
    delta: omega
    omega: (power - 0.15 * omega - 0.2 * sin(delta)) / 0.4
  states:
    delta: {range: [0, 1.8], value: 0.1}
    omega: {range: [-0.25, 0.5], value: 0.1}
  parameters:
    power: {range: [0.08, 0.18]}
time: {start: 0, end: 20, output: 0.1}
train:
  method: pinn
  horizon: 1
  optimizers:
    - levenberg_marquardt: {iterations: 50}
