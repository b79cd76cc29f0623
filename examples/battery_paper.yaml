# The experiment of arXiv:2506.08272: dE/dt = solar - load + NN(t, E) at three nodes.
# docs/battery.md says what it does and does not show.
physics:
  module: battery
  nodes: 3
  states: {energy: 0}
  parameters:
    hour: {expr: "t % 24"}
    solar: {expr: "max(0, sin(pi * (hour - 6) / 12)) + 0.05 * sin(0.1 * t)"}
    peaks: {expr: "0.3 * exp(-(hour - 8)**2 / 4.5) + 0.4 * exp(-(hour - 19)**2 / 4.5)"}
    load: {expr: "0.45 + 0.1 * node / max(1, nodes - 1) + peaks + 0.02 * sin(0.07 * t + node)"}
  residual:
    energy: {network: {inputs: [t, energy], hidden: [16, 16], skip: false, output_gain: 0.1}}
time: {start: 0, end: 240, forecast: 720, output: 1}
solver: {method: rk4, step: 0.25}
data:
  simulate: {}   # the physics without its learned term
train:
  method: ude
  optimizers:
    - adam: {iterations: 300, learning_rate: 0.005}
report:
  zoom: [120, 144]   # day 6
