#include "odeon/core/solve/breaks.h"

#include <algorithm>
#include <cmath>

#include "odeon/core/solve/break_search.h"
#include "odeon/core/solve/resolution.h"

namespace odeon {
namespace {

constexpr size_t kMostKnownLists = 100'000;
/// About what one trajectory's search takes.
constexpr double kRoundsOfASearch = 100;

}  // namespace

std::span<const double> Breaks::of(int64_t trajectory) const {
  const auto begin = times.begin() + first[trajectory];
  return {begin, std::find(begin, times.end(), INFINITY)};
}

BreakFinder::BreakFinder(const Dynamics& dynamics, int64_t most_breaks, const Execution& execution)
    : most_breaks_(most_breaks) {
  for (const auto& formulas : find_time_formulas(dynamics)) {
    groups_.push_back(
        {formulas, {break_search(dynamics.ode(), formulas, most_breaks_), execution}});
  }
}

bool BreakFinder::depends_on_fitted() const {
  return std::ranges::any_of(
      groups_, [](const Group& group) { return !group.formulas.fitted_columns.empty(); });
}

/// Gives each trajectory's entry of `group.known`.
std::vector<const BreakFinder::List*> BreakFinder::search(Group& group,
                                                          const Trajectories& trajectories,
                                                          const Tensor& fitted,
                                                          const SolverOptions& options) const {
  if (group.known.size() > kMostKnownLists || !group.formulas.fitted_columns.empty())
    group.known.clear();
  const auto& fixed = trajectories.fixed;
  const auto* fixed_row = fixed.const_data_ptr<double>();
  const auto* fitted_row = fitted.const_data_ptr<double>();
  std::vector<const List*> lists;
  std::vector<List*> missing;
  std::vector<int64_t> rows;
  std::vector<double> arguments;
  Key key;
  auto entry = group.known.end();
  for (int64_t n = 0; n < trajectories.size();
       ++n, fixed_row += fixed.size(1), fitted_row += fitted.size(1)) {
    const auto& course = trajectories.course(n);
    key = {course.start, course.end, options.longest_step(course.end - course.start)};
    // NaN would upset the order of keys.
    const auto add = [&](double value) { key.push_back(std::isnan(value) ? INFINITY : value); };
    for (const auto column : group.formulas.fixed_columns) add(fixed_row[column]);
    for (const auto column : group.formulas.fitted_columns) add(fitted_row[column]);
    if (entry == group.known.end() || entry->first != key) {
      bool is_new = false;
      std::tie(entry, is_new) = group.known.try_emplace(key);
      if (is_new) {
        missing.push_back(&entry->second);
        rows.push_back(n);
        arguments.insert(arguments.end(), key.begin(), key.begin() + BreakArguments().columns());
      }
    }
    lists.push_back(&entry->second);
  }
  if (rows.empty()) return lists;

  const auto chosen = to_indices(rows);
  const auto log = group.search.run(
      {fitted.index_select(0, chosen),
       at::cat({fixed.index_select(0, chosen), to_tensor(arguments, {std::ssize(rows), -1})}, 1)},
      kRoundsOfASearch * static_cast<double>(rows.size()))[0];
  std::map<std::vector<double>, List> distinct;
  for (int64_t i = 0; auto* list : missing) {
    if (log.count(i) > most_breaks_) {
      group.known.clear();
      options.place.fail("the formulas of t switch or swing more than solver.max_steps = {} times",
                         most_breaks_);
    }
    const std::vector times(log.entry(i), log.entry(i, log.count(i)));
    auto& shared = distinct[times];
    if (!shared) shared = std::make_shared<const std::vector<double>>(times);
    *list = shared;
    ++i;
  }
  return lists;
}

Breaks BreakFinder::find(const Trajectories& trajectories, const Tensor& fitted,
                         const SolverOptions& options) {
  // Values that no formula reads are not fetched from a GPU.
  const auto fitted_rows = fitted.is_cpu() || depends_on_fitted()
                               ? fitted.detach().cpu().contiguous()
                               : at::zeros(fitted.sizes(), at::kDouble);
  std::vector<std::vector<const List*>> by_group;
  for (auto& group : groups_) by_group.push_back(search(group, trajectories, fitted_rows, options));

  Breaks breaks;
  std::map<std::vector<const std::vector<double>*>, int64_t> merged;
  std::vector<const std::vector<double>*> own;
  auto entry = merged.end();
  for (int64_t n = 0; n < trajectories.size(); ++n) {
    own.clear();
    for (const auto& lists : by_group) {
      if (!(*lists[n])->empty()) own.push_back(lists[n]->get());
    }
    bool is_new = false;
    if (entry == merged.end() || entry->first != own)
      std::tie(entry, is_new) = merged.try_emplace(own, std::ssize(breaks.times));
    breaks.first.push_back(entry->second);
    if (!is_new) continue;
    for (const auto* list : own)
      breaks.times.insert(breaks.times.end(), list->begin(), list->end());
    std::sort(breaks.times.begin() + entry->second, breaks.times.end());
    breaks.times.push_back(INFINITY);
  }
  return breaks;
}

std::vector<std::vector<double>> BreakFinder::smooth_spans(const Trajectories& trajectories,
                                                           const Tensor& fitted) {
  const auto switches = find(trajectories, fitted, {.max_step = 0});
  std::vector<std::vector<double>> all;
  for (int64_t n = 0; n < trajectories.size(); ++n) {
    const auto& course = trajectories.course(n);
    std::vector times(switches.of(n).begin(), switches.of(n).end());
    for (auto row = course.first_knot; trajectories.courses->knot(row)[0] < INFINITY; ++row)
      times.push_back(trajectories.courses->knot(row)[0]);
    std::ranges::sort(times);
    const auto is_apart = [](double earlier, double later) {
      return later - earlier > kSameStop * std::abs(later);
    };
    auto& bounds = all.emplace_back(1, course.start);
    for (const double time : times) {
      if (is_apart(bounds.back(), time) && is_apart(time, course.end)) bounds.push_back(time);
    }
    if (course.end > course.start) bounds.push_back(course.end);
  }
  return all;
}

Tensor BreakFinder::shift(double time, const Tensor& fixed, const Tensor& fitted) const {
  const double nudge = kTimeNudge * std::abs(time);
  const auto around = to_tensor(std::array{time - nudge, time + nudge}, {1, 2});
  auto total = at::zeros_like(fitted);
  for (const auto& group : groups_) total += group.formulas.shift({{}, fitted, fixed, around});
  return total;
}

}  // namespace odeon
