#include "odeon/core/data/derived.h"

#include <algorithm>
#include <cmath>

#include "odeon/core/tensor.h"

namespace odeon {
namespace {

/// A counter that falls below this share of its level was reset or misread; above, it only wobbles.
constexpr double kResetShare = 0.9;
constexpr size_t kLongestDropout = 3;
constexpr double kMostRepeats = 3e8;

using Counts = std::map<std::string, size_t>;

/// The times at which all these columns have a value, each as often as any of them has it.
std::vector<double> common_times(const std::vector<std::string>& names, const Node& node) {
  auto times = node.columns.at(names[0]).times;
  for (const auto& name : names) {
    const auto& own = node.columns.at(name).times;
    std::vector<double> shared;
    std::ranges::set_intersection(times, own, std::back_inserter(shared));
    std::vector<double> either;
    std::ranges::set_union(times, own, std::back_inserter(either));
    std::erase_if(either, [&](double time) { return !std::ranges::binary_search(shared, time); });
    times = std::move(either);
  }
  return times;
}

/// For each of those times, a sample of one of the columns. Where it has fewer at one time, as when
/// only another column jumps, its last serves again.
std::vector<size_t> samples_at(const std::vector<double>& times, const Series& series) {
  std::vector<size_t> samples;
  size_t i = 0;
  for (const double time : times) {
    const bool is_again = !samples.empty() && series.times[i] == time;
    if (is_again && i + 1 < series.times.size() && series.times[i + 1] == time) ++i;
    while (series.times[i] < time) ++i;
    samples.push_back(i);
  }
  return samples;
}

/// Evaluates a formula at the times at which all its columns have a value. Interpolating the others
/// would be wrong for a code or a wrapped number.
Series evaluate_rows(const Formula& formula, const Node& node, Counts& counts) {
  const auto& names = formula.names();
  formula.place().require(!names.empty(), "the formula names no column");
  const auto times = common_times(names, node);
  size_t fewest = node.columns.at(names[0]).times.size();
  for (const auto& name : names) fewest = std::min(fewest, node.columns.at(name).times.size());
  formula.place().require(2 * times.size() >= fewest,
                          "the columns of this formula have few times in common; bind each to a "
                          "parameter, and combine those");
  std::vector<bool> precedes_blank(times.size());
  const auto values = to_vector(formula([&](const std::string& name) {
    const auto& series = node.columns.at(name);
    std::vector<double> own;
    for (const auto sample : samples_at(times, series)) {
      if (series.is_before_blank(sample)) precedes_blank[own.size()] = true;
      own.push_back(series.values[sample]);
    }
    return to_tensor(own, {std::ssize(own), 1});
  }));
  Series result;
  result.blank_times = node.columns.at(names[0]).blank_times;
  for (size_t i = 0; i < times.size(); ++i) {
    counts["value(s) are not finite, and were left out"] += std::isfinite(values[i]) ? 0 : 1;
    if (!std::isfinite(values[i])) continue;
    result.times.push_back(times[i]);
    result.values.push_back(values[i]);
    result.precedes_blank.push_back(precedes_blank[i]);
  }
  return result;
}

/// Whether the counter is soon back at its level, and jumps there as no new count from zero would.
bool drops_out(std::span<const double> ahead, double level) {
  const auto soon = ahead.first(std::min(ahead.size(), kLongestDropout + 1));
  const auto back =
      std::ranges::find_if(soon, [&](double value) { return value >= kResetShare * level; });
  return back != soon.end() &&
         std::all_of(soon.begin(), back, [&](double value) { return value == ahead[0]; });
}

/// Each sample holds the mean rate up to the next.
Series rate_of(const Series& counter, Counts& counts) {
  Series rate;
  double level = 0;
  for (size_t i = 0; i < counter.times.size(); ++i) {
    const double value = counter.values[i];
    const bool falls = i > 0 && level - value > (1 - kResetShare) * std::abs(level);
    if (falls && drops_out(std::span(counter.values).subspan(i), level)) {
      ++counts["reading(s) dropped out, and were left out"];
      continue;
    }
    if (falls) ++counts["reset(s) of the counter"];
    if (i > 0 && !falls && value < level) ++counts["reading(s) wobbled below an earlier one"];
    if (falls) level = std::min(value, 0.0);
    // What it has counted within one stamp goes to the time that follows.
    if (i > 0 && counter.times[i] == rate.times.back()) continue;
    if (i > 0)
      rate.values.back() = std::max(value - level, 0.0) / (counter.times[i] - rate.times.back());
    rate.times.push_back(counter.times[i]);
    rate.values.push_back(i > 0 ? rate.values.back() : 0);
    level = i > 0 ? std::max(level, value) : value;
  }
  return rate;
}

Series with_repeats(const Series& changes, double spacing, double longest, const Place& place) {
  Series series;
  for (size_t i = 0; i < changes.times.size(); ++i) {
    const double gap = i + 1 < changes.times.size() ? changes.times[i + 1] - changes.times[i] : 0;
    const double count = gap <= longest * (1 + 1e-9) ? std::max(std::round(gap / spacing), 1.0) : 1;
    place.require(static_cast<double>(series.times.size()) + count <= kMostRepeats,
                  "'repeat' gives more than {:g} values", kMostRepeats);
    for (int64_t k = 0; k < static_cast<int64_t>(count); ++k)
      series.times.push_back(changes.times[i] + static_cast<double>(k) * spacing);
    series.values.resize(series.times.size(), changes.values[i]);
  }
  return series;
}

}  // namespace

std::vector<std::string> sources_of(const DerivedColumn& derived) {
  return derived.expr ? derived.expr->names() : std::vector{derived.column};
}

void derive_column(const DerivedColumn& derived, const EpisodeOptions& episodes, Records& records) {
  Counts counts;
  for (auto& node : records.nodes) {
    auto series =
        derived.expr ? evaluate_rows(*derived.expr, node, counts) : node.columns.at(derived.column);
    if (derived.repeat)
      series = with_repeats(series, *derived.repeat, episodes.max_gap.value_or(0), derived.place);
    if (derived.counter) series = rate_of(series, counts);
    for (auto& value : series.values) value *= derived.scale;
    for (auto& time : series.times) time += derived.shift;
    node.columns[derived.name] = std::move(series);
  }
  const auto is_held = [&](const std::string& source) { return records.held.contains(source); };
  if (derived.counter || derived.repeat || std::ranges::any_of(sources_of(derived), is_held))
    records.held.insert(derived.name);
  for (const auto& [what, count] : counts) {
    if (count > 0) records.notes.push_back(fmt::format("'{}': {} {}", derived.name, count, what));
  }
}

}  // namespace odeon
