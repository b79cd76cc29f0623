# Task A on the Sunsynk home: a day of state of charge from solar, load and the time of day.
physics:
  module: battery
  states: {energy: {observed: first}}
  parameters:
    solar: {column: solar_production, scale: 0.001, interpolate: hold}
    load: {column: consumption, scale: 0.001, interpolate: hold}
    phase: {expr: "2 * pi * t / 24"}
    sin1: {expr: "sin(phase)"}
    cos1: {expr: "cos(phase)"}
    sin2: {expr: "sin(2 * phase)"}
    cos2: {expr: "cos(2 * phase)"}
    sin3: {expr: "sin(3 * phase)"}
    cos3: {expr: "cos(3 * phase)"}
    # The owner's controller: how much of the surplus the battery takes, and what it draws besides.
    control:
      network: {inputs: [energy, solar, load, sin1, cos1, sin2, cos2, sin3, cos3], size: 2, scale: 1}
  residual:
    energy: {expr: "control[0] - sigmoid(control[1]) * (solar - load)"}
  limits:
    energy: {min: 0, max: 9.7}
  outputs:
    soc: 100 * energy / 9.7
time: {unit: hours, output: 1/12}
solver: {method: heun, step: 1/12}
data:
  file: ../../../shared/data/battery/sunsynk_home/sunsynk_5min.csv
  time: time
  observe: {energy: {column: state_of_charge, scale: 0.097}}
  episodes: {length: 24, max_gap: 0.5}
  split: {file: ../../../shared/data/battery/sunsynk_home/days.csv, time: day, column: split_weeks}
