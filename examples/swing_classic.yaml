# The usual PINN recipe on one machine, with a bolted fault from 0.1 s to 0.2 s.
physics:
  module: swing
  states: {delta: asin(0.8 / 2.1), omega: 0}
  parameters:
    inertia: 5
    damping: 0.05
    frequency: 60
    p_mech: 0.8
    p_max: {steps: [[0, 2.1], [0.1, 0], [0.2, 2.1]]}
time: {start: 0, end: 2, output: 0.001}
data:
  simulate: {samples: 50, step: 0.001}   # sparse samples of an RK4 solution
train:
  method: pinn
  windows: 1
  tolerance: 0.01
  network: {hidden: [64, 64, 64, 64], activation: tanh}
  initial: soft
  points: 600
  precision: float32
  weights: {physics: 1, data: 10, initial: 100}
  optimizers:
    - adam: {iterations: 3000, learning_rate: 0.005}
    - lbfgs: {iterations: 2000}
