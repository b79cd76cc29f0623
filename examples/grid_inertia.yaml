# Three inertias and dampings from phasor measurements at two machines: 50 samples a second, with
# noise of 0.1 degrees and 1e-4 pu. The inertias start 30 % off, and the dampings at zero.
physics:
  module: grid
  case: grid_nine_bus.raw
  machines: grid_nine_bus.dyr
  faults: [{bus: 7, trip: [5, 7]}]
  parameters:
    duration: 0.083
    inertia: {fit: [1.3 * 23.64, 0.7 * 6.4, 1.3 * 3.01], min: 0}
    damping: {fit: 0}
  outputs:  # In degrees and in thousandths of a per unit, where both have a noise of 0.1.
    angle1: delta[0] * 180 / pi
    angle2: delta[1] * 180 / pi
    speed1: (omega[0] - 1) * 1000
    speed2: (omega[1] - 1) * 1000
time: {start: 0, end: 5, output: 0.02}
data:
  simulate:
    parameters: {inertia: [23.64, 6.4, 3.01], damping: [23.64 / 2, 6.4 / 2, 3.01 / 2]}
    noise: 0.1
  observe:
    angle1: {sigma: 0.1}
    angle2: {sigma: 0.1}
    speed1: {sigma: 0.1}
    speed2: {sigma: 0.1}
train:
  method: ude
