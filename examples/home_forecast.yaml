# A day of a home battery's charge from solar power and load alone. Two small networks learn the
# owner's controller. For a battery of your own, change only `data`.
physics:
  module: home_battery
  states: {soc: {observed: first}}
  parameters:
    solar: {column: solar, interpolate: hold}
    load: {column: load, interpolate: hold}
    capacity: {fit: 10, min: 0, per_node: true}
    # Settings change, so the schedule reads t, of which a forecast keeps the latest, and the day's start.
    start: {expr: initial(soc)}
    schedule: {network: {inputs: [daily, t, node, start], clamp: [t], size: 2, scale: 1}}
    control: {network: {inputs: [soc, solar, load, daily, node], size: 2, scale: 1}}
    # Below its reserve, the battery stops covering the load, and may charge from the grid.
    reserve: {expr: "40 + 30 * schedule[0]"}
    below: {expr: "sigmoid((reserve - soc) / 4)"}
    share: {expr: "2 * sigmoid(control[0]) * where(solar > load, 1, 1 - below)"}
    power: {expr: "0.3 * control[1] + below * softplus(2 * schedule[1])"}
time: {unit: hours}
solver: {method: heun, step: 0.1}
train:
  precision: float32
  ensemble: 4
  half_life: 24 * 180
  optimizers:
    - adam: {iterations: 1000, learning_rate: 0.01, final_learning_rate: 0.0003, batch: 32}
data:
  file: home.csv
  time: time
  columns:
    solar: {column: solar_w, scale: 0.001}   # kW
    load: {column: load_w, scale: 0.001}
    soc: soc_percent
  observe: [soc]
  episodes: {length: 24}
  split: {test: 2024-05-29}
