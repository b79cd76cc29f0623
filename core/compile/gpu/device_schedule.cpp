#include "odeon/core/compile/gpu/device_schedule.h"

#include <ATen/Parallel.h>

#include <algorithm>

namespace odeon::compile {

DeviceSchedule::DeviceSchedule(const Schedule& schedule, int64_t signal_columns, at::Device device)
    : steps_(to_indices(schedule.steps).to(device)),
      block_steps_(
          at::constant_pad_nd(
              steps_, {0, (kOdeonBlock - schedule.trajectories() % kOdeonBlock) % kOdeonBlock})
              .view({-1, kOdeonBlock})
              .amax(1)),
      first_result_(to_indices(schedule.first_result).to(device)),
      result_steps_(at::tensor(schedule.result_steps, at::kInt).to(device)),
      fixed_(schedule.fixed.contiguous().to(device)) {
  std::vector<int64_t> distinct;
  std::vector<int64_t> sets;
  for (int64_t n = 0; n < schedule.trajectories(); ++n) {
    const auto twin = schedule.twin_of(n);
    sets.push_back(twin == n ? std::ssize(distinct) : sets[twin]);
    if (twin == n) distinct.push_back(n);
  }
  const auto steps = std::ranges::max(schedule.steps);
  const auto signals = at::empty({std::ssize(distinct), steps, signal_columns}, at::kDouble);
  auto* out = signals.data_ptr<double>();
  at::parallel_for(0, steps > 0 ? std::ssize(distinct) : 0, 256, [&](int64_t first, int64_t end) {
    for (auto set = first; set < end; ++set)
      schedule.signals(distinct[set], 0, steps, out + set * steps * signal_columns);
  });
  signal_set_ = to_indices(sets).to(device);
  signals_ = signals.to(device).permute({1, 2, 0}).contiguous();
}

OdeonLaunch DeviceSchedule::launch(int64_t first, int64_t count) const {
  return {.trajectories = count,
          .signal_sets = signals_.size(2),
          .steps = steps_.const_data_ptr<int64_t>() + first,
          .block_steps = block_steps_.const_data_ptr<int64_t>() + first / kOdeonBlock,
          .signal_set = signal_set_.const_data_ptr<int64_t>() + first,
          .signals = signals_.const_data_ptr<double>(),
          .first_result = first_result_.const_data_ptr<int64_t>() + first,
          .result_steps = result_steps_.const_data_ptr<int32_t>(),
          .fixed = fixed_.const_data_ptr<double>() + first * fixed_.size(1)};
}

}  // namespace odeon::compile
