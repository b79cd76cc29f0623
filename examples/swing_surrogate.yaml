# One network for a tenth of a second of any swing. Chained, it follows any sequence of faults.
physics:
  module: swing
  states:
    delta: {range: [-pi, pi], periodic: true, value: 1.2}
    omega: {range: [-14, 14]}
  parameters:
    p_max: {range: [0, 2.2]}
time: {start: 0, end: 2, output: 0.02}
train:
  method: pinn
  horizon: 0.1
  tolerance: 0.01
