# The real machines have governors, with a 5 % droop up to a tenth of their rating, and the model
# has none. A network learns their power from noisy recordings of three faults. Then try the fourth,
# which it has not seen:
#
#   odeon predict RUN --set physics.parameters.fault=4
physics:
  module: grid
  case: grid_nine_bus.raw
  machines: grid_nine_bus.dyr
  faults:
    - {bus: 7, trip: [5, 7]}
    - {bus: 9, trip: [8, 9]}
    - {bus: 4, trip: [4, 6]}
    - {bus: 9, trip: [6, 9]}
  parameters:
    fault: {nodes: [1, 2, 3]}
    duration: 0.1
    governor: {network: {inputs: [omega], hidden: [8], size: 3, scale: 0.1}}
  residual:
    omega: {expr: governor / (2 * inertia)}
  outputs:  # In degrees and in thousandths of a per unit, where both have a noise of 0.1.
    angle: delta * 180 / pi
    speed: (omega - 1) * 1000
time: {start: 0, end: 3, output: 0.02}
data:
  simulate:
    parameters:
      rating: [2.475, 1.92, 1.28]
      governor: {expr: "-rating * clamp((omega - 1) / 0.05, -0.1, 0.1)"}
    noise: 0.1
  observe: ["angle[0]", "angle[1]", "angle[2]", "speed[0]", "speed[1]", "speed[2]"]
train:
  method: ude
