#include "odeon/core/compile/routine.h"

#include <ATen/Parallel.h>

#include "odeon/core/compile/kernel_check.h"
#include "odeon/core/stopwatch.h"

namespace odeon {

using compile::Variant;

/// An interpreter takes a few milliseconds for this many.
constexpr double kRoundsWorthCompiling = 5000;

Log compile::LogBuilder::join(std::vector<LogBuilder> parts) {
  const auto columns = parts[0].columns_;
  std::vector<int64_t> first{0};
  auto all = std::make_shared<std::vector<double>>();
  for (auto& part : parts) {
    for (const auto before = first.back(); const auto end : part.ends_)
      first.push_back(before + end);
    if (all->empty()) {
      all->swap(part.values_);
    } else {
      all->insert(all->end(), part.values_.begin(), part.values_.end());
    }
  }
  const auto count = first.back();
  return {
      at::from_blob(all->data(), {count, columns}, [all](void*) {}, at::kDouble), std::move(first)};
}

Routine::Routine(Program program, Shortener shorten, Execution execution)
    : program_(std::move(program)),
      shorten_(std::move(shorten)),
      execution_(std::move(execution)),
      fallback_(execution_),
      eager_(compile::eager_runner(program_)) {}

const compile::Runner& Routine::choose(const ProgramInputs& inputs) {
  if (fallback_.is_eager()) return eager_;
  const auto rows = inputs.fixed.size(0);
  const auto device = fallback_.device_for(rows, weight_count(program_.weights));
  const auto batch = execution_.kernel_batch(rows);
  auto& chosen = chosen_[{device.is_cpu(), batch, at::get_num_threads()}];
  if (chosen != nullptr) return *chosen;

  const Stopwatch stopwatch;
  try {
    if (!recording_) recording_.emplace(compile::record(program_));
    const auto shape =
        device.is_cpu() ? compile::choose_shape(Variant::Program, false, batch, recording_->trace)
                        : compile::gpu_shape(Variant::Program, false);
    if (!kernels_.contains(shape)) {
      auto kernel = device.is_cpu() || !execution_.gpu
                        ? compile::cpu_runner(program_, *recording_, shape)
                        : compile::gpu_runner(program_, *recording_, *execution_.gpu);
      const auto trial = shorten_(inputs);
      compile::require_agreement(kernel(trial)[0].entries, eager_(trial)[0].entries, shape,
                                 "values");
      kernels_[shape] = std::move(kernel);
    }
    chosen = &kernels_.at(shape);
    if (!device.is_cpu()) execution_.record->device = device;
  } catch (const compile::Unsupported& reason) {
    fallback_.give_up(reason.what(), recording_ && !device.is_cpu());
  }
  execution_.record->compile_seconds += stopwatch.seconds();
  return choose(inputs);
}

std::vector<Log> Routine::run(const ProgramInputs& inputs) { return choose(inputs)(inputs); }

LightRoutine::LightRoutine(Program program, Execution execution)
    : program_(std::move(program)), execution_(std::move(execution)) {
  const Stopwatch stopwatch;
  recording_ = std::make_shared<const compile::Recording>(compile::record(program_));
  interpreter_ = compile::interpreting_runner(program_, recording_);
  execution_.record->compile_seconds += stopwatch.seconds();
}

std::vector<Log> LightRoutine::run(const ProgramInputs& inputs, double rounds) {
  // A kernel gains by running rows side by side, so a single row never repays one.
  if (!execution_.is_fused() || rounds < kRoundsWorthCompiling || inputs.fixed.size(0) == 1)
    return interpreter_(inputs);
  if (!kernel_) {
    const Stopwatch stopwatch;
    try {
      kernel_ = compile::cpu_runner(
          program_, *recording_,
          compile::choose_shape(Variant::Program, false, INT32_MAX, recording_->trace));
    } catch (const compile::Unsupported&) {
      kernel_ = interpreter_;  // The physics meets the same obstacle, and tells the user.
    }
    execution_.record->compile_seconds += stopwatch.seconds();
  }
  return kernel_(inputs);
}

}  // namespace odeon
