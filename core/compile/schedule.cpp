#include "odeon/core/compile/schedule.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <numeric>

namespace odeon {
namespace {

template <class Number>
std::vector<Number> numbers_of(const Tensor& tensor) {
  const std::span numbers(tensor.const_data_ptr<Number>(), tensor.numel());
  return {numbers.begin(), numbers.end()};
}

/// All but the signals.
ScheduleTensors tensors_of(const Schedule& schedule) {
  const auto first_result = to_indices(schedule.first_result);
  const auto result_steps = at::tensor(schedule.result_steps, at::kInt);
  return {.fixed = schedule.fixed,
          .steps = to_indices(schedule.steps),
          .first_result = first_result,
          .result_steps = result_steps,
          .host_first_result = first_result,
          .host_result_steps = result_steps};
}

void tabulate_signals(const Schedule& schedule, int64_t columns, ScheduleTensors& tensors) {
  std::vector<int64_t> distinct;
  std::vector<int64_t> sets;
  for (int64_t n = 0; n < schedule.trajectories(); ++n) {
    const auto twin = schedule.twin_of(n);
    sets.push_back(twin == n ? std::ssize(distinct) : sets[twin]);
    if (twin == n) distinct.push_back(n);
  }
  const auto steps = std::ranges::max(schedule.steps);
  const auto signals = at::empty({std::ssize(distinct), steps, columns}, at::kDouble);
  auto* out = signals.data_ptr<double>();
  at::parallel_for(0, steps > 0 ? std::ssize(distinct) : 0, 256, [&](int64_t first, int64_t end) {
    for (auto set = first; set < end; ++set)
      schedule.signals(distinct[set], 0, steps, out + set * steps * columns);
  });
  tensors.signal_set = to_indices(sets);
  tensors.signals = signals.permute({1, 2, 0});
}

}  // namespace

const ScheduleTensors& Schedule::tensors(int64_t signal_columns, at::Device device) const {
  for (const auto& known : placed) {
    if (known->steps.device() == device) return *known;
  }
  auto source = is_on_host() ? tensors_of(*this) : *placed[0];
  if (is_on_host()) tabulate_signals(*this, signal_columns, source);
  return *placed.emplace_back(std::make_unique<const ScheduleTensors>(source.to(device)));
}

std::shared_ptr<const Schedule> Schedule::on_host() const {
  if (is_on_host()) return shared_from_this();
  const auto& own = tensors(0, at::kCPU);
  auto copy = std::make_shared<Schedule>();
  copy->fixed = own.fixed;
  copy->steps = numbers_of<int64_t>(own.steps);
  copy->first_result = numbers_of<int64_t>(own.first_result);
  copy->result_steps = numbers_of<int32_t>(own.result_steps);
  copy->signals = [all = own.signals, sets = numbers_of<int64_t>(own.signal_set)](
                      int64_t n, int64_t first, int64_t count, double* out) {
    const auto values = all.accessor<double, 3>();
    for (auto step = first; step < first + count; ++step) {
      for (int64_t column = 0; column < values.size(1); ++column)
        *out++ = values[std::min(step, values.size(0) - 1)][column][sets[n]];
    }
  };
  return copy;
}

std::shared_ptr<const Schedule> Schedule::beginning(int64_t count, int64_t most_steps) const {
  const auto whole = on_host();
  auto part = std::make_shared<Schedule>();
  part->fixed = whole->fixed.slice(0, 0, count);
  part->signals = [whole](auto... arguments) { whole->signals(arguments...); };
  for (int64_t n = 0; n < part->trajectories(); ++n) {
    part->steps.push_back(std::min(whole->steps[n], most_steps));
    part->signal_twins.push_back(whole->twin_of(n));
    part->result_steps.push_back(static_cast<int32_t>(part->steps.back()));
    part->first_result.push_back(n + 1);
  }
  return part;
}

std::shared_ptr<const Schedule> schedule_of(ScheduleTensors tensors) {
  auto schedule = std::make_shared<Schedule>();
  schedule->fixed = tensors.fixed;
  schedule->placed.push_back(std::make_unique<const ScheduleTensors>(std::move(tensors)));
  return schedule;
}

std::shared_ptr<const Schedule> single_steps(const Tensor& fixed, const Tensor& signals) {
  auto schedule = std::make_shared<Schedule>();
  const auto count = fixed.size(0);
  schedule->fixed = fixed.contiguous();
  schedule->steps.assign(count, 1);
  schedule->result_steps.assign(count, 1);
  schedule->first_result.resize(count + 1);
  std::iota(schedule->first_result.begin(), schedule->first_result.end(), 0);
  if (!signals.is_cpu()) {
    auto tensors = tensors_of(*schedule);
    tensors.signals = signals.t().unsqueeze(0);
    tensors.signal_set = at::arange(count);
    return schedule_of(tensors.to(signals.device()));
  }
  schedule->signals = [values = to_vector(signals), columns = signals.size(1)](
                          int64_t row, int64_t /*first*/, int64_t /*count*/, double* out) {
    std::copy_n(values.data() + row * columns, columns, out);
  };
  return schedule;
}

}  // namespace odeon
