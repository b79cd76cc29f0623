data:
  file: ../../../../shared/data/battery/opencem_two_nodes/2025-*.csv
  time: read_ts
  time_format: unix
  zone: +08:00
  node: inverter
  nodes: [1, 2]
  columns:
    solar: {column: pv1power, scale: 0.001}
    load: {column: outsumw, scale: 0.001}
    current: {expr: "where(battcurr >= 3276.8, battcurr - 6553.6, battcurr)"}
    charging: {expr: "battvolt * current", scale: -0.001}
    soc: battsoc
  observe: [soc]
  episodes: {length: 24, max_gap: 0.75}
  split: {file: ../../../../shared/data/battery/opencem_two_nodes/days.csv, time: day, column: split}
