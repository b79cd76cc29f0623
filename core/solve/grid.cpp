#include "odeon/core/solve/grid.h"

#include <algorithm>
#include <cmath>

#include "odeon/core/solve/system_step.h"

namespace odeon {
namespace {

bool same_instant(double a, double b) {
  return std::abs(a - b) <= 0.5 * kTimeNudge * std::max(std::abs(a), std::abs(b));
}

Stops merge_stops(double start, std::span<const double> wanted, std::vector<Switch> switches) {
  std::ranges::stable_sort(switches, {}, &Switch::time);
  Stops stops{.times = {start}, .is_switch = {true}};
  const auto land_on = [&](double time) {
    if (same_instant(stops.times.back(), time)) return;
    stops.times.push_back(time);
    stops.is_switch.push_back(false);
  };
  auto next = switches.begin();
  for (const double time : wanted) {
    for (; next != switches.end() && (next->time < time || same_instant(next->time, time));
         ++next) {
      land_on(same_instant(next->time, time) ? time : next->time);
      stops.is_switch.back() = true;
      if (!next->shift.empty() && stops.times.size() > 1)
        stops.shifts[stops.times.back()] = next->shift;
    }
    land_on(time);
    stops.of_results.push_back(static_cast<int32_t>(stops.times.size() - 1));
  }
  return stops;
}

Grid divide(const std::shared_ptr<const Stops>& stops, const SolverOptions& options) {
  Grid grid{.stops = stops, .times = {stops->times[0]}, .of_stops = {0}};
  const double step = options.step.value_or(INFINITY);
  for (size_t i = 1; i < stops->times.size(); ++i) {
    const double from = stops->times[i - 1];
    const double to = stops->times[i];
    // Rounding must not turn four steps into five.
    const double count = std::max(1.0, std::ceil((to - from) / step * (1 - 1e-7)));
    options.place.require(static_cast<double>(grid.times.size()) + count <=
                              static_cast<double>(options.max_steps) + 1,
                          "a step of {} needs more than solver.max_steps = {} steps", step,
                          options.max_steps);
    for (int64_t k = 1; k < static_cast<int64_t>(count); ++k)
      grid.times.push_back(from + (to - from) * (static_cast<double>(k) / count));
    grid.times.push_back(to);
    grid.of_stops.push_back(static_cast<int32_t>(grid.times.size() - 1));
  }
  return grid;
}

}  // namespace

std::vector<std::shared_ptr<const Stops>> find_stops(const Sampler& sampler,
                                                     const SwitchFinder& finder,
                                                     const Tensor& fitted) {
  const auto& timeline = sampler.timeline();
  const auto fitted_rows = fitted.contiguous();
  std::vector<std::shared_ptr<const Stops>> all;
  struct Found {
    std::vector<Switch> switches;
    int64_t first_episode;
  };
  std::map<std::vector<double>, Found> by_key;
  for (int64_t n = 0; n < timeline.size(); ++n) {
    const auto* fixed_row = sampler.fixed().const_data_ptr<double>() + n * sampler.fixed().size(1);
    const auto* fitted_row = fitted_rows.const_data_ptr<double>() + n * fitted_rows.size(1);
    const auto wanted = timeline.times_of(n);
    const double start = timeline.episodes[n].start;
    const double end = wanted.empty() ? start : wanted.back();
    std::vector<double> key;
    finder.relevant(fixed_row, fitted_row, key);
    key.insert(key.end(), {start, end});
    const auto [entry, is_new] = by_key.try_emplace(std::move(key), Found{{}, n});
    auto& [from_formulas, first] = entry->second;
    if (is_new) {
      from_formulas = finder.find(start, end, fixed_row, fitted_row);
    } else if (!sampler.has_columns() && std::ranges::equal(wanted, timeline.times_of(first))) {
      all.push_back(all[first]);
      continue;
    }
    auto switches = from_formulas;
    for (const double knot : sampler.knots(n, start, end)) switches.push_back({knot});
    all.push_back(std::make_shared<const Stops>(merge_stops(start, wanted, std::move(switches))));
  }
  return all;
}

std::vector<std::shared_ptr<const Grid>> fixed_grids(
    const std::vector<std::shared_ptr<const Stops>>& stops, const SolverOptions& options) {
  std::vector<std::shared_ptr<const Grid>> grids;
  std::map<const Stops*, std::shared_ptr<const Grid>> divided;
  for (const auto& own : stops) {
    auto& grid = divided[own.get()];
    if (!grid) grid = std::make_shared<const Grid>(divide(own, options));
    grids.push_back(grid);
  }
  return grids;
}

std::shared_ptr<Schedule> schedule_steps(std::shared_ptr<const Sampler> sampler,
                                         std::vector<std::shared_ptr<const Grid>> grids,
                                         const Tensor& fitted) {
  auto schedule = std::make_shared<Schedule>();
  schedule->fixed = sampler->fixed();
  schedule->first_result = sampler->timeline().first_sample;
  schedule->result_steps.reserve(sampler->timeline().times.size());
  for (const auto& grid : grids) {
    schedule->steps.push_back(std::ssize(grid->times) - 1);
    for (const auto stop : grid->stops->of_results)
      schedule->result_steps.push_back(grid->of_stops[stop]);
  }
  const auto inputs = sampler->system().columns(System::Home::Input);
  const auto moving = fitted.defined() ? fitted.size(1) : 0;
  std::unordered_map<const Grid*, int64_t> first_on;
  for (int64_t n = 0; n < std::ssize(grids) && moving == 0 && !sampler->has_columns(); ++n)
    schedule->signal_twins.push_back(first_on.try_emplace(grids[n].get(), n).first->second);
  schedule->signals = [sampler = std::move(sampler), grids = std::move(grids), inputs, moving,
                       values = moving > 0 ? to_vector(fitted) : Numbers()](
                          int64_t n, int64_t first, int64_t count, double* out) {
    const auto& grid = *grids[n];
    const auto last = std::ssize(grid.times) - 1;
    for (auto step = first; step < first + count; ++step) {
      const double from = grid.times[std::min(step, last)];
      const double to = grid.times[std::min(step + 1, last)];
      *out++ = from;
      *out++ = to - from;
      if (inputs > 0) sampler->inputs_over(n, from, to, out);
      out += 2 * inputs;
      if (moving == 0) continue;
      out = std::copy_n(values.data() + n * moving, moving, out);
      for (const double time : {from, to}) {
        const auto shift = grid.stops->shifts.find(time);
        out = shift == grid.stops->shifts.end() ? std::fill_n(out, moving, 0.0)
                                                : std::ranges::copy(shift->second, out).out;
      }
    }
  };
  return schedule;
}

}  // namespace odeon
