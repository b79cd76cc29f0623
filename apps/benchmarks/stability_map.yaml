# Fault durations by initial angles, with 400 RK4 steps each.
physics:
  module: swing
  states: {delta: {range: [0, 1.2]}}
  parameters:
    duration: {range: [0, 0.5]}
    p_max: {expr: "where(t < duration, 0, 2.1)"}
time: {end: 2}
solver: {method: rk4, step: 0.005}
stability: {cells: [256, 256], precision: float32}
