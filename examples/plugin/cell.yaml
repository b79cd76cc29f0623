# Learns how much heat a current makes in the cell.
physics:
  plugin: build/libcell.so
  parameters:
    current: {expr: "6 * sin(t / 150)"}
    heat: {network: {inputs: [current], hidden: [8]}}
time: {end: 1800, forecast: 3600, output: 10}
data:
  simulate:
    parameters:
      heat: {expr: "0.04 * current^2"}
train:
  target_rmse: 0.001
