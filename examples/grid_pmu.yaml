# Inertias and exciter gains, from the voltage and the powers at each machine's terminal: 50 samples
# a second, with noise of 0.002 pu. All start 30 % off.
physics:
  module: grid
  case: grid_nine_bus.raw
  machines: grid_nine_bus_full.dyr
  faults: [{bus: 7, trip: [5, 7]}]
  buses: [1, 2, 3]
  parameters:
    fault_start: 0.11
    duration: 0.06
    inertia: {fit: [1.3 * 23.64, 0.7 * 6.4, 1.3 * 3.01], min: 0}
    ieeet1_ka: {fit: [14, 26, 14], min: 0}
time: {end: 5, output: 0.02}
solver: {step: 0.005}
data:
  simulate:
    parameters: {inertia: [23.64, 6.4, 3.01], ieeet1_ka: 20}
    noise: 0.002
  observe: [bus_voltage, p_gen, q_gen]
