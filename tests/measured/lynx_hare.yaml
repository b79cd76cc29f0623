physics:
  equations:
    hare: (a - b * lynx) * hare
    lynx: (d * hare - c) * lynx
  states: {hare: {fit: 30, min: 0}, lynx: {fit: 4, min: 0}}
  parameters: {a: {fit: 1, min: 0}, b: {fit: 0.05, min: 0}, c: {fit: 1, min: 0}, d: {fit: 0.05, min: 0}}
data:
  file: ../../../shared/data/sysid/lynx_hare/hudson-bay-lynx-hare.csv
  time: Year
  observe:
    hare: {column: Hare, transform: log}
    lynx: {column: Lynx, transform: log}
