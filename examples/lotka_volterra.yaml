# Prey and predators, from noisy counts. The model knows how each lives alone, and learns what they
# do to each other. `odeon explain RUN` finds the products prey * predators again.
physics:
  equations:
    prey: 1.3 * prey - eaten
    predators: born - 1.8 * predators
  states: {prey: {fit: 0.5, min: 0}, predators: {fit: 4.5, min: 0}}
  parameters:
    eaten: {network: {inputs: [prey, predators], hidden: [8, 8]}}
    born: {network: {inputs: [prey, predators], hidden: [8, 8]}}
time: {start: 0, end: 10, forecast: 20, output: 0.1}
data:
  simulate:
    states: {prey: 0.44, predators: 4.63}
    parameters:
      eaten: {expr: "0.9 * prey * predators"}
      born: {expr: "0.8 * prey * predators"}
    noise: 0.05
train:
  method: ude
