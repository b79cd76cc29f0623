#include "odeon/core/episodes/jumps.h"

#include <algorithm>
#include <cmath>

namespace odeon {
namespace {

/// Two rows at one time are a jump.
constexpr size_t kCrowdedRows = 3;

/// The shortest time between two crowded stamps that follow each other, or infinity.
double tick_of_stamps(const Series& series) {
  double tick = INFINITY;
  bool was_crowded = false;
  for (size_t first = 0, end = 0; first < series.times.size(); first = end) {
    end = series.next_time(first);
    const bool is_crowded = end - first >= kCrowdedRows;
    if (is_crowded && was_crowded)
      tick = std::min(tick, series.times[first] - series.times[first - 1]);
    was_crowded = is_crowded;
  }
  return tick;
}

size_t spread_rows(Series& series, double tick) {
  auto& times = series.times;
  size_t stamps = 0;
  for (size_t first = 0, end = 0; first < times.size(); first = end) {
    end = series.next_time(first);
    const auto rows = end - first;
    const double room = end < times.size() ? std::min(times[end] - times[first], tick) : tick;
    for (size_t i = 1; i < rows; ++i)
      times[first + i] += room * static_cast<double>(i) / static_cast<double>(rows);
    stamps += rows > 1 ? 1 : 0;
  }
  return stamps;
}

}  // namespace

std::vector<double> jump_times(const Node& node, const std::set<std::string>& inputs) {
  std::vector<double> jumps;
  for (const auto& [name, series] : node.columns) {
    if (!inputs.contains(name)) continue;
    for (size_t i = 1; i < series.times.size(); ++i) {
      if (series.times[i] == series.times[i - 1] && series.values[i] != series.values[i - 1])
        jumps.push_back(series.times[i]);
    }
  }
  std::ranges::sort(jumps);
  jumps.erase(std::ranges::unique(jumps).begin(), jumps.end());
  return jumps;
}

size_t spread_coarse_stamps(Node& node, const std::set<std::string>& inputs) {
  double tick = INFINITY;
  for (const auto& [name, series] : node.columns) {
    if (inputs.contains(name)) tick = std::min(tick, tick_of_stamps(series));
  }
  if (std::isinf(tick)) return 0;
  size_t stamps = 0;
  double end = -INFINITY;
  for (auto& [name, series] : node.columns) {
    stamps = std::max(stamps, spread_rows(series, tick));
    if (!series.times.empty()) end = std::max(end, series.times.back());
  }
  // An input that is the same in all rows of the last stamp has only one sample there.
  for (auto& [name, series] : node.columns) {
    if (!inputs.contains(name) || series.times.empty()) continue;
    const double missing = end - series.times.back();
    if (missing == 0 || missing >= tick) continue;
    series.times.push_back(end);
    series.values.push_back(series.values.back());
  }
  return stamps;
}

double just_before(double time, const Episode& episode) {
  const double margin = 1e-13 * std::abs(time) + 1e-11 * (episode.end - episode.start);
  return std::max(time - margin, episode.start);
}

Series observed_around_jumps(const Series& column, std::span<const double> jumps,
                             const Episode& episode) {
  const auto& times = column.times;
  Series observed;
  const auto keep = [&](size_t sample, double time) {
    observed.times.push_back(observed.times.empty() ? time : std::max(time, observed.times.back()));
    observed.values.push_back(column.values[sample]);
  };
  size_t first = std::ranges::lower_bound(times, episode.start) - times.begin();
  for (size_t end = 0; first < times.size() && times[first] <= episode.end; first = end) {
    const double time = times[first];
    end = column.next_time(first);
    if (!std::ranges::binary_search(jumps, time)) {
      for (auto i = first; i < end; ++i) keep(i, time);
      continue;
    }
    const bool has_after = !column.is_before_blank(end - 1);
    const bool has_before = end - first > 1 || !has_after;
    if (has_before && time > episode.start) keep(first, just_before(time, episode));
    if (has_after) keep(end - 1, time);
  }
  return observed;
}

}  // namespace odeon
