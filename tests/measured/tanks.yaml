# Two tanks in series. Torricelli's law is known; overflow, and whatever else is missing, is learned.
physics:
  equations:
    upper: k4 * pump - k1 * sqrt(upper) + missing[0]
    lower: k2 * sqrt(upper) - k3 * sqrt(lower) + missing[1]
  states: {upper: {fit: 5, min: 0}, lower: {fit: 5, min: 0}}
  parameters:
    pump: {column: uEst, interpolate: hold}
    k1: {fit: 0.05, min: 0}
    k2: {fit: 0.05, min: 0}
    k3: {fit: 0.05, min: 0}
    k4: {fit: 0.04, min: 0}
    offset: {fit: 0}
    missing: {network: {inputs: [upper, lower, pump], hidden: [8], size: 2}}
  limits:
    upper: {min: 0.01}
    lower: {min: 0.01, max: 10 - offset}
  outputs:
    level: lower + offset
solver: {method: rk4, step: 4}
data:
  file: ../../../shared/data/sysid/cascaded_tanks/dataBenchmark.csv
  spacing: 4
  observe: {level: yEst}
train:
  validation: 0.25
