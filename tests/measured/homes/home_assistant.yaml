data:
  file: ../../../../shared/data/battery/home_assistant_home/battery_*.csv
  time: last_changed
  sensor: entity_id
  value: state
  columns:
    charging: {column: sensor.battery_power, scale: -0.001, repeat: 1}
    soc: {column: sensor.battery_state_of_charge, repeat: 1, shift: 0.5}
  observe: [soc]
  episodes: {length: 24, max_gap: 48}
  split: {file: ../../../../shared/data/battery/home_assistant_home/days.csv, time: day, column: split}
