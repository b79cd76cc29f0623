# Two tanks in series. Torricelli's law and the overflow are known; what else there is, is learned.
# The structure and the networks' scale were chosen on the last quarter of the training record.
physics:
  equations:
    upper: k4 * pump - k1 * sqrt(upper) - spill + upper_rest
    lower: k2 * sqrt(upper) - k3 * sqrt(lower) + k5 * spill + lower_rest
  states: {upper: {fit: 5, min: 0}, lower: {fit: 5, min: 0}}
  parameters:
    pump: {column: uEst, interpolate: hold}
    k1: {fit: 0.05, min: 0}
    k2: {fit: 0.05, min: 0}
    k3: {fit: 0.05, min: 0}
    k4: {fit: 0.04, min: 0}
    k5: {fit: 0.5, min: 0}
    offset: {fit: 0}
    spill: {expr: "0.3 * softplus(5 * (upper - 10)) / 5"}
    upper_rest: {network: {inputs: [upper, pump], hidden: [6], scale: 0.0005}}
    lower_rest: {network: {inputs: [upper, lower], hidden: [6], scale: 0.0005}}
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
