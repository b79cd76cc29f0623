#include "odeon/core/solve/sweep_schedule.h"

#include <numeric>

#include "odeon/core/system/sweep.h"

namespace odeon {

SweepSchedule schedule_sweep(const System& system, const SwitchFinder& finder,
                             const std::vector<const Definition*>& axes, const Tensor& values,
                             const Episode& episode, const SolverOptions& options) {
  const auto count = values.size(0);
  const auto sampler_of = [&](const Tensor& rows) {
    return std::make_shared<const Sampler>(sweep(system, axes, rows),
                                           std::make_shared<Timeline>(Timeline::uniform(
                                               rows.size(0), episode.start, Numbers{episode.end})));
  };
  auto start = sampler_of(values.slice(0, 0, 1))->points({0}, {episode.start});
  start = {start.time.expand({count, 1}),
           {},
           values.narrow(1, 0, 0),
           start.fixed.expand({count, -1}).clone(at::MemoryFormat::Contiguous),
           start.inputs.expand({count, -1})};
  for (int64_t column = 0; const auto* axis : axes)
    start.fixed.narrow(1, axis->offset, axis->size)
        .copy_(values.narrow(1, std::exchange(column, column + axis->size), axis->size));

  auto schedule = std::make_shared<Schedule>();
  std::map<std::vector<double>, int64_t> groups;
  std::vector<int64_t> first_rows;
  std::vector<int64_t> group_of(count);
  std::vector<double> key;
  const auto* fixed = start.fixed.const_data_ptr<double>();
  for (int64_t n = 0, width = start.fixed.size(1); n < count; ++n) {
    finder.relevant(fixed + n * width, nullptr, key);
    group_of[n] = groups.try_emplace(key, std::ssize(groups)).first->second;
    if (first_rows.size() < groups.size()) first_rows.push_back(n);
  }
  const auto sampler = sampler_of(values.index_select(0, to_indices(first_rows)));
  const auto of_groups = schedule_steps(
      sampler, fixed_grids(find_stops(*sampler, finder, sampler->fitted_starts()), options), {});

  schedule->fixed = start.fixed;
  schedule->first_result.resize(count + 1);
  std::iota(schedule->first_result.begin(), schedule->first_result.end(), 0);
  for (const auto group : group_of) {
    schedule->steps.push_back(of_groups->steps[group]);
    schedule->result_steps.push_back(of_groups->result_steps[group]);
    schedule->signal_twins.push_back(first_rows[group]);
  }
  schedule->signals = [of_groups, group_of = std::move(group_of)](int64_t n, int64_t first,
                                                                  int64_t steps, double* out) {
    of_groups->signals(group_of[n], first, steps, out);
  };
  return {schedule, system.values(system.with_role_for_states("initial"), start, {})};
}

}  // namespace odeon
