#include "odeon/core/data/data_options.h"

#include <fnmatch.h>

#include <algorithm>

#include "odeon/core/data/elapsed.h"
#include "odeon/core/data/encoding.h"
#include "odeon/core/data/time_labels.h"

namespace odeon {
namespace {

Stamp read_stamp(const Setting& setting) {
  const auto text = setting.as<std::string>();
  setting.place().require(!is_elapsed(text, ""),
                          "'{}' needs a date before the time {}, or a number that counts time.unit",
                          setting.name(), excerpt(text));
  const std::string_view cell(text);
  return parse_stamps({&cell, 1}, "", [&](size_t) { return setting.place(); })[0];
}

void read_instant(const Setting& setting, std::optional<Instant>& instant) {
  if (!setting.given()) return;
  instant.emplace().place = setting.place();
  // 2024-01-31 is also a sum, and 2024/1/31 a quotient.
  const auto text = setting.as<std::string>();
  if (text.contains(':') || std::ranges::count(text, '-') > 1 + (text.starts_with('-') ? 1 : 0) ||
      std::ranges::count(text, '/') > 1) {
    instant->stamp = read_stamp(setting);
  } else {
    instant->number = setting.as<double>();
  }
}

void read_if_given(const Setting& setting, auto& field) {
  if (setting.given()) setting.get(field);
}

Observed read_observed_column(const std::string& name, const Setting& setting) {
  Observed observed{.name = name, .column = name, .place = setting.place()};
  if (!setting.is_map()) {
    setting.get(observed.column);
    return observed;
  }
  setting["column"].read(observed.column);
  setting["scale"].read(observed.scale);
  setting["sigma"].read(observed.sigma);
  setting["transform"].read(observed.transform, {"none", "log"});
  if (setting["noise"].given())
    setting["noise"].read(observed.noise, {"auto", "constant", "proportional"});
  return observed;
}

void read_zone(const Setting& setting, std::optional<Zone>& zone) {
  if (setting.given()) zone.emplace(setting.as<std::string>(), setting.place());
}

void read_time_columns(const Setting& setting, DataOptions& options) {
  if (!setting.given()) return;
  const auto names = setting.as<std::vector<std::string>>();
  setting.place().require(names.size() == 1 || names.size() == 2,
                          "data.time names one column, or two as in [Date, Hour], got {}",
                          names.size());
  options.time = names[0];
  if (names.size() == 2) options.time_of_day = names[1];
}

void read_time_format(const Setting& setting, std::string& format) {
  read_if_given(setting, format);
  validate_time_format(format, setting.place());
}

void read_number_unit(const Setting& setting, std::optional<double>& seconds) {
  if (!setting.given()) return;
  std::vector<std::string> names;
  for (const auto& unit : number_units()) names.emplace_back(unit.name);
  size_t chosen = 0;
  setting.read(chosen, names);
  seconds = number_units()[chosen].seconds;
}

void read_encoding(const Setting& setting, std::string& encoding) {
  read_if_given(setting, encoding);
  setting.place().require(is_encoding(encoding),
                          "data.encoding cannot be '{}'; `iconv -l` lists the names, such as "
                          "windows-1252, latin1 and UTF-16",
                          excerpt(encoding));
}

void read_node_column(const Setting& setting, std::string& node) {
  // Without quotes, YAML takes {file} for a map.
  if (setting.is_map() && setting.keys() == std::vector<std::string>{"file"} &&
      !setting["file"].given())
    setting.replace("'{file}'");
  read_if_given(setting, node);
}

/// A `*` in a file's name stands for any text.
std::vector<std::filesystem::path> read_files(const Setting& setting) {
  std::vector<std::filesystem::path> files;
  for (const auto& path : setting.as<std::vector<std::filesystem::path>>()) {
    const auto pattern = path.filename().string();
    if (!pattern.contains('*')) {
      files.push_back(path);
      continue;
    }
    const auto before = std::ssize(files);
    std::error_code absent;
    for (const auto& entry :
         std::filesystem::directory_iterator(path.parent_path() / ".", absent)) {
      if (fnmatch(pattern.c_str(), entry.path().filename().c_str(), FNM_PERIOD) == 0)
        files.push_back(path.parent_path() / entry.path().filename());
    }
    setting.place().require(std::ssize(files) > before, "no file matches {}", path.string());
    std::sort(files.begin() + before, files.end());
  }
  return files;
}

DerivedColumn read_derived_column(const std::string& name, const Setting& setting) {
  DerivedColumn derived{.name = name, .column = name, .place = setting.place()};
  if (!setting.is_map()) {
    setting.get(derived.column);
    return derived;
  }
  if (setting["expr"].given()) {
    derived.expr = read_formula(setting);
  } else {
    setting["column"].read(derived.column);
  }
  setting["scale"].read(derived.scale);
  setting["counter"].read(derived.counter);
  setting["repeat"].read(derived.repeat);
  setting["shift"].read(derived.shift);
  return derived;
}

void read_episodes(const Setting& block, EpisodeOptions& options) {
  block["length"].read(options.length);
  read_if_given(block["offset"], options.offset);
  block["max_gap"].read(options.max_gap);
  if (!block["at"].given()) return;
  for (const auto& item : block["at"].items()) {
    std::optional<Instant> instant;
    read_instant(item, instant);
    if (instant) options.at.push_back(*instant);
  }
}

/// A list names nodes, and a single value is a time.
void read_held_out(const Setting& setting, std::optional<Instant>& from,
                   std::vector<std::string>& nodes) {
  setting.is_list() ? setting.get(nodes) : read_instant(setting, from);
}

SplitOptions read_split_options(const Setting& block) {
  SplitOptions split;
  if (block["file"].given()) {
    split = {block["file"].as<std::filesystem::path>(), block["time"].as<std::string>(),
             block["column"].as<std::string>()};
    read_time_format(block["time_format"], split.time_format);
  } else {
    read_held_out(block["validation"], split.validation, split.validation_nodes);
    read_held_out(block["test"], split.test, split.test_nodes);
  }
  split.place = block.place();
  return split;
}

SimulatedData read_simulated(const Setting& block, const SystemOptions& physics) {
  SimulatedData simulated{.physics = physics};
  read_bindings(block, simulated.physics);
  block["samples"].read(simulated.samples);
  block["noise"].read(simulated.noise);
  block["seed"].read(simulated.seed);
  block["step"].read(simulated.step);
  return simulated;
}

}  // namespace

void read_options(const Setting& block, TimeOptions& options) {
  options.place = block.place();
  read_instant(block["start"], options.start);
  read_instant(block["end"], options.end);
  read_instant(block["forecast"], options.forecast);
  block["output"].is_list() ? block["output"].get(options.output_times)
                            : block["output"].read(options.output);
  if (block["unit"].given()) block["unit"].read(options.unit, kTimeUnitNames);
  read_zone(block["zone"], options.zone);
  if (block["origin"].given()) options.origin = read_stamp(block["origin"]);
}

void read_options(const Setting& block, const SystemOptions& physics, DataOptions& options) {
  options.place = block.place();
  if (block["file"].given()) options.files = read_files(block["file"]);
  read_encoding(block["encoding"], options.encoding);
  read_time_columns(block["time"], options);
  block["spacing"].read(options.spacing);
  read_time_format(block["time_format"], options.time_format);
  read_number_unit(block["time_unit"], options.seconds_in_number);
  if (block["decimal"].given()) block["decimal"].read(options.decimal, {"auto", "point", "comma"});
  read_zone(block["zone"], options.zone);
  read_node_column(block["node"], options.node);
  read_if_given(block["nodes"], options.nodes);
  read_if_given(block["value"], options.value);
  read_if_given(block["sensor"], options.sensor);
  read_if_given(block["check"], options.check);
  for (const auto& [name, setting] : block["columns"].entries())
    options.columns.push_back(read_derived_column(name, setting));
  if (const auto observe = block["observe"]; observe.given() && !observe.is_map()) {
    for (const auto& item : observe.items())
      options.observe.push_back(read_observed_column(item.as<std::string>(), item));
  } else {
    for (const auto& [name, setting] : observe.entries())
      options.observe.push_back(read_observed_column(name, setting));
  }
  read_episodes(block["episodes"], options.episodes);
  if (block["split"].given()) options.split = read_split_options(block["split"]);
  if (block["simulate"].given()) options.simulate = read_simulated(block["simulate"], physics);
}

Place DataOptions::source() const {
  if (files.empty()) return place;
  return {files[0].string() +
          (files.size() > 1 ? fmt::format(" and {} more file(s)", files.size() - 1) : "")};
}

void validate(const TimeOptions& time, const DataOptions& data) {
  time.place.require(time.output.value_or(1) > 0, "time.output must be positive, got {}",
                     time.output.value_or(1));
  time.place.require(std::ranges::is_sorted(time.output_times),
                     "the times of time.output must ascend");
  time.place.require(!time.forecast || time.end,
                     "time.forecast needs time.end, where training stops");
  const auto& place = data.place;
  const bool from_file = !data.files.empty();
  place.require(!from_file || data.time.empty() == data.spacing.has_value(),
                "data.file needs either data.time, the column of times, or data.spacing");
  place.require(from_file || (data.time.empty() && data.node.empty() && data.nodes.empty() &&
                              data.columns.empty() && !data.split && !data.episodes.length &&
                              (data.observe.empty() || data.simulate)),
                "'data' needs a 'file' to read");
  place.require(data.spacing.value_or(1) > 0 && data.episodes.length.value_or(1) > 0 &&
                    data.episodes.max_gap.value_or(1) > 0,
                "data.spacing, data.episodes.length and data.episodes.max_gap must be positive");
  place.require(data.sensor.empty() || !data.value.empty(),
                "data.sensor needs data.value, the column that holds the sensors' values");
  place.require(!data.episodes.length || data.episodes.at.empty(),
                "data.episodes takes 'length' or 'at', not both");
  place.require(!data.spacing || data.files.size() <= 1 || data.has_node_per_file(),
                "several files need data.time, to tell how their rows belong together, or "
                "data.node: \"{{file}}\" if each is a test of its own");
  place.require(!data.has_node_per_file() || data.value.empty() || !data.sensor.empty(),
                "the files' names stand for nodes, so data.value needs data.sensor");
  validate_time_format(data.time_format, place);
  for (const auto& derived : data.columns) {
    derived.place.require(!derived.repeat || (*derived.repeat > 0 && data.episodes.max_gap),
                          "'repeat' must be positive, and needs data.episodes.max_gap, the longest "
                          "time that a value can stay the same");
  }
  for (const auto& observed : data.observe) {
    observed.place.require(observed.sigma.value_or(1) > 0 && observed.scale != 0,
                           "sigma must be positive, and scale cannot be 0");
    observed.place.require(
        observed.noise != Noise::Proportional || observed.transform == Transform::None,
        "'transform: log' already makes errors proportional; remove it or 'noise'");
  }
  if (!data.simulate) return;
  place.require(data.simulate->noise >= 0, "data.simulate.noise cannot be negative");
  place.require(
      data.simulate->samples.value_or(2) >= 2 && data.simulate->samples.value_or(2) <= 10'000'000,
      "data.simulate.samples must be from 2 to 1e7");
}

}  // namespace odeon
