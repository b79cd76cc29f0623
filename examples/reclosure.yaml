# Two machines and an infinite bus. One of the two lines from `north` to the grid faults and trips,
# recloses onto the fault and trips again, and at last recloses for good.
physics:
  module: multi_machine
  machines: [north, south, grid]
  states: {delta: [0.4, 0.25, 0]}
  parameters:
    inertia: [5, 6, 0]
    damping: [0.05, 0.05, 0]
    p_mech: ["1.6 * sin(0.4) + 0.8 * sin(0.15)", "2 * sin(0.25) - 0.8 * sin(0.15)", 0]
    susceptance:
      steps:
        - [0, &whole [[-2.4, 0.8, 1.6], [0.8, -2.8, 2], [1.6, 2, -3.6]]]
        - [0.1, &faulted [[-5, 0.1, 0.1], [0.1, -3.2, 1.8], [0.1, 1.8, -5]]]
        - [0.2, &tripped [[-1.6, 0.8, 0.8], [0.8, -2.8, 2], [0.8, 2, -2.8]]]
        - [0.7, *faulted]
        - [0.8, *tripped]
        - [2, *whole]
time: {start: 0, end: 4, output: 0.002}
train:
  method: pinn
