# The capacity and the losses of a home battery, from its measured power and state of charge.
# For a battery of your own, change only `data`.
physics:
  module: home_battery
  states: {soc: {observed: first}}
  parameters:
    power: {column: charging, interpolate: hold}
    capacity: {fit: 10, min: 0, per_node: true}
    # The state of charge cannot tell a capacity from two efficiencies, so there is one.
    efficiency: {fit: 0.95, min: 0.5, max: 1, per_node: true}
    charge_efficiency: {expr: efficiency}
    discharge_efficiency: {expr: efficiency}
    standby: {fit: 0.01, per_node: true}
    self_discharge: {fit: 0.0001, per_node: true}   # also takes up a drifting gauge
    soc_min: {fit: 25, min: 0, max: 100, per_node: true}
time: {unit: hours}
solver: {method: heun, step: 0.25}
train: {half_life: 24 * 90}
data:
  file: home.csv
  time: time
  columns:
    charging: {column: battery_w, scale: -0.001}   # kW, positive into the battery
    soc: soc_percent
  observe: [soc]
  episodes: {length: 24}
  split: {test: 2024-05-29}
