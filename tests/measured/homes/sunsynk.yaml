data:
  file: ../../../../shared/data/battery/sunsynk_home/sunsynk_5min.csv
  time: time
  columns:
    solar: {column: solar_production, scale: 0.001}
    load: {column: consumption, scale: 0.001}
    charging: {column: battery, scale: -0.001}
    soc: state_of_charge
  observe: [soc]
  episodes: {length: 24, max_gap: 0.5}
  split: {file: ../../../../shared/data/battery/sunsynk_home/days.csv, time: day, column: split}
