#include "odeon/core/episodes/gaps.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

namespace odeon {
namespace {

constexpr double kSpacingsPerGap = 6 * (1 + 1e-9);
/// How many spacings on each side of a hole it is compared with.
constexpr size_t kNearbySpacings = 8;
/// A spacing is the logger's own if it comes this often nearby. Two are a stray row in an outage.
constexpr size_t kSpacingsOfARate = 3;
/// As shares of a column's largest value: what counts as zero, and as much the same.
constexpr double kRestShare = 1e-3;
constexpr double kSteadyShare = 0.05;

double width_of(const Hole& hole) { return hole.to - hole.from; }

std::vector<Hole> all_holes(const Series& series) {
  std::vector<Hole> holes;
  for (size_t i = 0; i + 1 < series.times.size(); ++i) {
    if (series.times[i] < series.times[i + 1])
      holes.push_back({series.times[i], series.times[i + 1], i});
  }
  return holes;
}

/// Widest first.
std::vector<double> sorted_widths(std::span<const Hole> holes) {
  std::vector<double> widths;
  std::ranges::transform(holes, std::back_inserter(widths), width_of);
  std::ranges::sort(widths, std::greater());
  return widths;
}

/// The slowest rate at which the logger works around a hole.
double spacing_around(std::span<const Hole> holes, size_t hole) {
  const auto first = hole - std::min(hole, kNearbySpacings);
  const auto end = std::min(holes.size(), hole + kNearbySpacings + 1);
  const auto widths = sorted_widths(holes.subspan(first, end - first));
  return widths[std::min(kSpacingsOfARate - 1, (widths.size() - 1) / 2)];
}

/// For each hole, whether it is far longer than those around it.
std::vector<bool> stand_out(std::span<const Hole> holes) {
  const auto fits = [&](size_t hole, size_t other) {
    return width_of(holes[hole]) <= kSpacingsPerGap * width_of(holes[other]);
  };
  std::vector<bool> is_long(holes.size());
  for (size_t i = 0; i < holes.size(); ++i) {
    const bool fits_both = i > 0 && i + 1 < holes.size() && fits(i, i - 1) && fits(i, i + 1);
    is_long[i] = !fits_both && width_of(holes[i]) > kSpacingsPerGap * spacing_around(holes, i);
  }
  // A spacing may also grow or shrink step by step, as a logarithmic one does.
  for (size_t i = 1; i < holes.size(); ++i) {
    if (!is_long[i - 1] && fits(i, i - 1)) is_long[i] = false;
  }
  for (size_t i = holes.size(); i-- > 1;) {
    if (!is_long[i] && fits(i - 1, i)) is_long[i - 1] = false;
  }
  return is_long;
}

/// What the values at the two ends of a hole say about the time between.
class HoleEnds {
 public:
  explicit HoleEnds(const Series& series) : series_(series) {
    for (const double value : series.values) size_ = std::max(size_, std::abs(value));
  }

  bool are_equal(const Hole& hole) const { return change(hole) <= kRestShare * size_; }
  bool are_close(const Hole& hole) const { return change(hole) <= kSteadyShare * size_; }
  bool are_zero(const Hole& hole) const {
    return size_ > 0 && are_equal(hole) &&
           std::abs(series_.values[hole.sample]) <= kRestShare * size_;
  }
  /// A cycler writes the end of a step and the start of the next, however long the step was.
  bool close_a_step(const Hole& hole) const {
    const auto last = series_.next_time(hole.sample + 1) - 1;
    return are_equal(hole) && series_.values[last] != series_.values[hole.sample + 1];
  }

 private:
  double change(const Hole& hole) const {
    return std::abs(series_.values[hole.sample + 1] - series_.values[hole.sample]);
  }

  const Series& series_;
  double size_ = 0;
};

/// Whether rows come at uneven times, and only when the value is a new one.
bool is_logged_on_change(const Series& series) {
  const auto holes = all_holes(series);
  if (holes.empty()) return false;
  const auto repeats = std::ranges::count_if(holes, [&](const Hole& hole) {
    return series.values[hole.sample] == series.values[hole.sample + 1];
  });
  // A closing row repeats the last value, and so does the first after a restart.
  if (repeats > 1 + std::ssize(holes) / 100) return false;
  size_t uneven = 0;
  for (size_t i = 1; i < holes.size(); ++i) {
    const double ratio = width_of(holes[i]) / width_of(holes[i - 1]);
    uneven += ratio > 1.5 || ratio < 1 / 1.5 ? 1 : 0;
  }
  // In an even log, each outage is one change of the spacing and one change back.
  return 3 * uneven > holes.size() && uneven > 2;
}

bool is_only_held(const std::string& column, const std::vector<const Column*>& inputs) {
  return std::ranges::all_of(inputs, [&](const Column* input) {
    return input->name != column || input->interpolate == Interpolation::Hold;
  });
}

}  // namespace

std::vector<Hole> long_holes(const Series& series, const GapRule& rule) {
  auto holes = all_holes(series);
  if (rule.max_gap || rule.by_median_spacing) {
    const double longest =
        rule.max_gap ? *rule.max_gap * (1 + 1e-9) : kSpacingsPerGap * series.usual_spacing();
    std::erase_if(holes, [&](const Hole& hole) { return width_of(hole) <= longest; });
    holes.shrink_to_fit();
    return holes;
  }
  const auto is_long = stand_out(holes);
  double slowest = 0;
  for (size_t i = 0; i < holes.size(); ++i) {
    if (!is_long[i]) slowest = std::max(slowest, width_of(holes[i]));
  }
  const HoleEnds ends(series);
  std::vector<Hole> found;
  for (size_t i = 0; i < holes.size(); ++i) {
    // A short step of a cycler has only one slow row between two bursts of fast ones.
    const bool is_slow_row = width_of(holes[i]) <= 1.05 * slowest && ends.are_close(holes[i]);
    if (is_long[i] && !is_slow_row) found.push_back(holes[i]);
  }
  return found;
}

std::map<std::string, InputHoles> holes_of_inputs(const Node& node,
                                                  const std::vector<const Column*>& inputs,
                                                  const GapRule& rule) {
  std::map<std::string, InputHoles> all;
  for (const auto* input : inputs)
    all[input->name].gaps = long_holes(node.columns.at(input->name), rule);
  if (rule.max_gap || rule.by_median_spacing) return all;

  // The times from and to which an input shows that nothing happened.
  std::map<double, double> rests;
  for (const auto& [name, holes] : all) {
    const HoleEnds ends(node.columns.at(name));
    for (const auto& hole : holes.gaps) {
      // Solar power is zero on both sides of an outage of days, so a harmless cut is the safer.
      if ((rule.cut_loses_state && ends.are_zero(hole)) || ends.close_a_step(hole))
        rests[hole.from] = hole.to;
    }
  }
  for (auto& [name, holes] : all) {
    if (holes.gaps.empty()) continue;
    const auto& series = node.columns.at(name);
    const HoleEnds ends(series);
    const bool is_held = is_only_held(name, inputs);
    const bool is_on_change = is_held && is_logged_on_change(series);
    const auto stays = [&](const Hole& hole) {
      const bool is_rest = rests.contains(hole.from) && rests.at(hole.from) == hole.to;
      // Equal values that are not zero prove nothing: the test may have been paused in between.
      return is_on_change || (is_held && ends.are_zero(hole)) || (is_rest && ends.are_close(hole));
    };
    std::ranges::copy_if(holes.gaps, std::back_inserter(holes.bridged), stays);
    std::erase_if(holes.gaps, stays);
  }
  return all;
}

}  // namespace odeon
