# The 15 sound CityLearn homes. The test simulates their batteries, in soc.csv.
physics:
  module: home_battery
  states: {soc: {observed: first}}
  parameters:
    solar: {column: "pv_{node}", interpolate: hold}
    load: {column: "load_{node}", interpolate: hold}
    capacity: {fit: 10, min: 0, per_node: true}
    efficiency: {fit: 0.95, min: 0.5, max: 1, per_node: true}
    charge_efficiency: {expr: efficiency}
    discharge_efficiency: {expr: efficiency}
    standby: {fit: 0.01}
solver: {method: heun, step: 1}
data:
  file: [powers.csv, soc.csv]
  time: step
  nodes: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 14, 16, 17]
  observe: {soc: "soc_{node}"}
  episodes: {length: 24}
