# Two chemicals react and diffuse along a line of cells, whose ends are held at fixed values. The
# system grows stiffer with more cells. Hairer and Wanner, Solving ODEs II, section IV.1.
physics:
  equations:
    u: a + u^2 * v - (b + 1) * u + d * (cells + 1)^2 * diff(diff(concat(1, u, 1)))
    v: b * u - u^2 * v + d * (cells + 1)^2 * diff(diff(concat(3, v, 3)))
  states: {u: {expr: "1 + sin(2 * pi * x)"}, v: {expr: "3 + 0 * x"}}
  parameters:
    cells: 100
    x: {expr: "linspace(1, cells, cells) / (cells + 1)"}
    a: 1
    b: 3
    d: 0.02
time: {end: 10, output: 0.1}
