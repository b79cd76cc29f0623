#include "odeon/core/episodes/input_columns.h"

#include <algorithm>

#include "odeon/core/episodes/cubic_input.h"
#include "odeon/core/episodes/gaps.h"
#include "odeon/core/episodes/jumps.h"

namespace odeon {
namespace {

void require_single_events(const System& system, const DataOptions& data, const Records& records) {
  for (const auto* input : system.bound<Column>()) {
    const auto& column = *input->binding.as<Column>();
    if (column.use != ColumnUse::EventTimes) continue;
    for (const auto& node : records.nodes) {
      const auto twice = jump_times(node, {column.name});
      if (twice.empty()) continue;
      data.source().fail(
          "'{}' has two different values at {}, but triggers only one event at a time; put them "
          "together in one row",
          column.name, records.text(twice[0]));
    }
  }
}

}  // namespace

std::set<std::string> measured_columns(const System& system) {
  std::set<std::string> names;
  for (const auto* input : system.bound<Column>()) {
    const auto& column = *input->binding.as<Column>();
    if (column.use == ColumnUse::Measured) names.insert(column.name);
  }
  return names;
}

void fit_splines(const System& system, const DataOptions& data, Records& records) {
  const auto inputs = measured_columns(system);
  for (const auto* input : system.bound<Column>()) {
    if (!input->is_cubic_column()) continue;
    for (auto& node : records.nodes) {
      auto& column = node.columns.at(input->binding.as<Column>()->name);
      auto breaks = jump_times(node, inputs);
      // A spline through a long hole would swing far out.
      for (const auto& hole : long_holes(column, {data.episodes.max_gap}))
        breaks.insert(breaks.end(), {hole.from, hole.to});
      std::ranges::sort(breaks);
      fit_spline(column, breaks);
    }
  }
}

void prepare_inputs(const System& system, const DataOptions& data, Records& records) {
  require_single_events(system, data, records);
  const auto inputs = measured_columns(system);
  size_t coarse_stamps = 0;
  size_t all_jumps = 0;
  for (auto& node : records.nodes) {
    coarse_stamps += spread_coarse_stamps(node, inputs);
    all_jumps += jump_times(node, inputs).size();
  }
  fit_splines(system, data, records);
  if (coarse_stamps > 0) {
    records.notes.push_back(fmt::format(
        "{} time stamp(s) have several rows, which were spread evenly up to the next stamp",
        coarse_stamps));
  }
  if (all_jumps > 0) {
    records.notes.push_back(
        fmt::format("{} time(s) have rows that differ, at which the inputs jump", all_jumps));
  }
}

}  // namespace odeon
