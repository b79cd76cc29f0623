# How long may a bolted fault last? For `odeon stability`.
physics:
  module: swing
  states:
    delta: {range: [0, 1.2]}   # stands at the equilibrium, 0.3908, except on the map
  parameters:
    duration: {range: [0, 0.5]}
    p_max: {expr: "where(t < duration, 0, 2.1)"}
time: {start: 0, end: 2}
stability:
  limit: 120
