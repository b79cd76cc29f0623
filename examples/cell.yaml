# A cell's circuit from a pulse test, scored on a drive cycle that it has not seen.
# The files are synthetic: 2.85 Ah, r0 from 28 to 60 mOhm, and an RC pair of 18 mOhm and 45 s.
physics:
  module: cell
  states: {soc: 1}
  parameters:
    current: {column: Current (A), interpolate: hold}   # positive when charging
    ocv: {table: {input: soc, file: cell_ocv.csv, at: soc, values: ocv}}
    capacity: {fit: 3, min: 0}
    r0: {table: {input: soc, at: [0, 0.2, 0.5, 1], values: {fit: 0.03, min: 0}}}
    r1: {fit: 0.01, min: 0}
    tau1: {fit: 20, min: 0}
data:
  file: [cell_pulses.csv, cell_drive.csv]
  node: "{file}"
  time: Test Time (s)
  observe: {voltage: Voltage (V)}
  split: {test: [cell_drive]}
