#include "odeon/core/data/data_options.h"

#include <algorithm>

namespace odeon {
namespace {

Stamp read_stamp(const Setting& setting) {
  const auto text = setting.as<std::string>();
  const std::string_view cell(text);
  return parse_stamps({&cell, 1}, "", [&](size_t) { return setting.place(); })[0];
}

void read_instant(const Setting& setting, std::optional<Instant>& instant) {
  if (!setting.given()) return;
  instant.emplace().place = setting.place();
  // 2024-01-31 is also a sum, and 2024/1/31 a quotient.
  const auto text = setting.as<std::string>();
  if (text.find(':') != std::string::npos ||
      std::ranges::count(text, '-') > 1 + (text.starts_with('-') ? 1 : 0) ||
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
  return observed;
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
  if (block["origin"].given()) options.origin = read_stamp(block["origin"]);
}

void read_options(const Setting& block, const SystemOptions& physics, DataOptions& options) {
  options.place = block.place();
  read_if_given(block["file"], options.file);
  read_if_given(block["time"], options.time);
  block["spacing"].read(options.spacing);
  read_if_given(block["time_format"], options.time_format);
  if (block["decimal"].given()) block["decimal"].read(options.decimal, {"auto", "point", "comma"});
  read_if_given(block["node"], options.node);
  if (const auto observe = block["observe"]; observe.given() && !observe.is_map()) {
    for (const auto& item : observe.items())
      options.observe.push_back(read_observed_column(item.as<std::string>(), item));
  } else {
    for (const auto& [name, setting] : observe.entries())
      options.observe.push_back(read_observed_column(name, setting));
  }
  block["episodes"]["length"].read(options.episodes.length);
  block["episodes"]["max_gap"].read(options.episodes.max_gap);
  if (const auto split = block["split"]; split.given()) {
    options.split = {split["file"].as<std::filesystem::path>(), split["time"].as<std::string>(),
                     split["column"].as<std::string>()};
    read_if_given(split["time_format"], options.split->time_format);
  }
  if (block["simulate"].given()) options.simulate = read_simulated(block["simulate"], physics);
}

void validate(const TimeOptions& time, const DataOptions& data) {
  time.place.require(time.output.value_or(1) > 0, "time.output must be positive, got {}",
                     time.output.value_or(1));
  time.place.require(std::ranges::is_sorted(time.output_times),
                     "the times of time.output must ascend");
  time.place.require(!time.forecast || time.end,
                     "time.forecast needs time.end, where training stops");
  const auto& place = data.place;
  const bool from_file = !data.file.empty();
  place.require(!from_file || data.time.empty() == data.spacing.has_value(),
                "data.file needs either data.time, the column of times, or data.spacing");
  place.require(from_file || (data.time.empty() && data.node.empty() && !data.split &&
                              !data.episodes.length && (data.observe.empty() || data.simulate)),
                "'data' needs a 'file' to read");
  place.require(data.spacing.value_or(1) > 0 && data.episodes.length.value_or(1) > 0 &&
                    data.episodes.max_gap.value_or(1) > 0,
                "data.spacing, data.episodes.length and data.episodes.max_gap must be positive");
  for (const auto& observed : data.observe) {
    observed.place.require(observed.sigma.value_or(1) > 0 && observed.scale != 0,
                           "sigma must be positive, and scale cannot be 0");
  }
  if (!data.simulate) return;
  place.require(data.simulate->noise >= 0, "data.simulate.noise cannot be negative");
  place.require(
      data.simulate->samples.value_or(2) >= 2 && data.simulate->samples.value_or(2) <= 10'000'000,
      "data.simulate.samples must be from 2 to 1e7");
}

}  // namespace odeon
