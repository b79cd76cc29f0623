# One machine on an infinite bus, with a bolted fault from 0.1 s to 0.2 s. The PINN sees no data.
physics:
  module: swing
  parameters:
    p_max: {steps: [[0, 2.1], [0.1, 0], [0.2, 2.1]]}
time: {start: 0, end: 2, output: 0.001}
train:
  method: pinn
