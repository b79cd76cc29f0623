# A day of a home battery's charge from solar power and load alone. The fitted values make a plain
# battery. Two small networks add the owner's controller, and are switched off unless they predict
# better. For a battery of your own, change only `data`.
physics:
  module: home_battery
  states: {soc: {observed: first}}
  parameters:
    solar: {column: solar, interpolate: hold}
    load: {column: load, interpolate: hold}
    capacity: {fit: 10, min: 1, max: 200, per_node: true}
    efficiency: {fit: 0.95, min: 0.7, max: 1, per_node: true}
    charge_efficiency: {expr: efficiency}
    discharge_efficiency: {expr: efficiency}
    standby: {fit: 0.02, min: 0, max: 0.3, per_node: true}
    # A limit can be fitted only while it acts, so each starts well inside its usual value.
    max_charge: {fit: 1.5, min: 0, max: 50, per_node: true}
    max_discharge: {fit: 1, min: 0, max: 50, per_node: true}
    soc_min: {fit: 35, min: 0, max: 60, per_node: true}
    soc_max: {fit: 90, min: 0, max: 100, per_node: true}
    # Settings change, and the charge at midnight shows which apply. With t, it would learn single days.
    start: {expr: initial(soc)}
    schedule: {network: {inputs: [daily, node, start], size: 2, scale: 1, hidden: [8]}}
    control: {network: {inputs: [soc, solar, load, node], scale: 1, hidden: [4]}}
    # Below its reserve, the battery stops covering the load, and may charge from the grid.
    # With both networks at 0, `share` is 1 and `power` is 0.
    reserve: {expr: "soc_min + 30 * schedule[0]"}
    below: {expr: "sigmoid((reserve - soc) / 4) - sigmoid((soc_min - soc) / 4)"}
    share: {expr: "where(solar > load, 2 * sigmoid(control), 1 - below)"}
    power: {expr: "below * softplus(2 * schedule[1])"}
time: {unit: hours}
solver: {method: heun, step: 0.25}
train: {half_life: 24 * 180, patience: 8}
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
