# Two machines with loads, at rest 0.3 rad apart until a fault from 0.1 s to 0.2 s weakens their tie.
physics:
  module: multi_machine
  machines: 2
  states: {delta: [0.3, 0]}
  parameters:
    inertia: [5, 8]
    damping: [0.05, 0.08]
    emf: [1.1, 1]
    # What each machine delivers at that angle.
    p_mech:
      - 1.1^2 * 0.3 + 1.1 * (0.1 * cos(0.3) + 1.5 * sin(0.3))
      - 0.9 + 1.1 * (0.1 * cos(0.3) - 1.5 * sin(0.3))
    conductance:
      steps:
        - [0, [[0.3, 0.1], [0.1, 0.9]]]
        - [0.1, [[0.05, 0], [0, 0.7]]]
        - [0.2, [[0.3, 0.1], [0.1, 0.9]]]
    susceptance:
      steps:
        - [0, [[-2, 1.5], [1.5, -2]]]
        - [0.1, [[-4, 0.2], [0.2, -3]]]
        - [0.2, [[-2, 1.5], [1.5, -2]]]
  outputs: {delta1: "delta[0]", omega1: "omega[0]", delta2: "delta[1]", omega2: "omega[1]"}
time: {start: 0, end: 2, output: 0.002}
train:
  method: pinn
