# A PINN of the textbook's fault: five cycles at bus 7, cleared by opening line 5-7.
physics:
  module: grid
  case: grid_nine_bus.raw
  machines: grid_nine_bus.dyr
  faults: [{bus: 7, trip: [5, 7]}]
  parameters: {duration: 0.083}
  outputs:
    degrees_2_1: (delta[1] - delta[0]) * 180 / pi
    degrees_3_1: (delta[2] - delta[0]) * 180 / pi
time: {start: 0, end: 2, output: 0.005}
train:
  method: pinn
