# Robertson's equations, with three rates to fit.
physics:
  equations:
    a: -k[0] * a + k[1] * b * c
    b: k[0] * a - k[1] * b * c - k[2] * b^2
    c: k[2] * b^2
  states: {a: 1, b: 0, c: 0}
  parameters: {k: {fit: [0.04, 1e4, 3e7], min: 0}}
time: {end: 40, output: 2}
data: {simulate: {parameters: {k: [0.05, 1e4, 3e7]}}}
train: {segment: 0, optimizers: [adam: {iterations: 20}]}
