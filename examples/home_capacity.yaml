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
    standby: {fit: 0.01, min: 0, max: 0.5, per_node: true}
    # A gauge drifts either way against the power meter: by this share of its reading in an hour.
    drift: {fit: 0, min: -0.02, max: 0.02, per_node: true}
    self_discharge: {expr: -drift}
    # Where the gauge stops. An owner's reserve needs no fit, since the measured power stops there.
    soc_min: {fit: 20, min: 0, max: 30, per_node: true}
    soc_max: {fit: 95, min: 80, max: 100, per_node: true}
time: {unit: hours}
solver: {method: heun, step: 0.25}
data:
  file: home.csv
  time: time
  columns:
    charging: {column: battery_w, scale: -0.001}   # kW, positive into the battery
    soc: soc_percent
  observe: [soc]
  episodes: {length: 24}
  split: {test: 2024-05-29}
