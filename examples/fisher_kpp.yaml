# A population spreads around a ring of cells. The diffusion is known, and one network learns the
# growth in every cell. `odeon explain RUN` finds growth = u - u^2 again.
physics:
  equations: {u: "5 * (roll(u, 1) - 2 * u + roll(u, -1)) + growth"}
  states: {u: {expr: "0.5 + 0.4 * sin(2 * pi * linspace(0, cells - 1, cells) / cells)"}}
  parameters:
    cells: 40
    growth: {network: {inputs: [u], each: true}}
time: {end: 5, output: 0.5}
solver: {method: rk4, step: 0.025}
data: {simulate: {parameters: {growth: {expr: u * (1 - u)}}}}
train: {method: ude, segment: 0}
