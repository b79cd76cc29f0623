# A battery whose losses the model is not told about. It learns them from ten days of hourly data,
# and forecasts twenty more. `odeon explain RUN` then turns the network back into a formula.
physics:
  module: battery
  nodes: 3
  states: {energy: 10}
  parameters:
    hour: {expr: "t % 24"}
    solar: {expr: "2.3 * max(0, sin(pi * (hour - 6) / 12)) + 0.05 * sin(0.1 * t)"}
    peaks: {expr: "0.3 * exp(-(hour - 8)**2 / 4.5) + 0.4 * exp(-(hour - 19)**2 / 4.5)"}
    load: {expr: "0.45 + 0.1 * node / max(1, nodes - 1) + peaks + 0.02 * sin(0.07 * t + node)"}
    power: {expr: "solar - load"}
    loss: {network: {inputs: [power, energy]}}
  residual:
    energy: {expr: "-loss"}
time: {start: 0, end: 240, forecast: 720, output: 1}
solver: {method: rk4, step: 0.25}
data:
  simulate:
    parameters:
      loss: {expr: "0.05 * power**2 + 0.006 * energy"}
train:
  method: ude
  target_rmse: 0.001
