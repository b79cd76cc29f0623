# A network of all states, whose number the benchmark sets.
physics:
  nodes: 16
  equations: {y: sin(t + node) - y}
  states: {y: 1}
  residual: {y: {network: {inputs: [y], skip: false}}}
time: {end: 10, output: 0.5}
solver: {method: rk4, step: 0.1}
data: {simulate: {}}
train: {segment: 0, optimizers: [adam: {iterations: 20}]}
