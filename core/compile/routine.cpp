#include "odeon/core/compile/routine.h"

#include <ATen/Parallel.h>

#include "odeon/core/compile/eager/placement.h"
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
  return {at::from_blob(
              all->data(), {count, columns}, [all](void*) {}, at::kDouble),
          to_indices(first)};
}

Routine::Routine(Program program, Shortener shorten, Execution execution)
    : program_(std::move(program)),
      shorten_(std::move(shorten)),
      router_(std::move(execution)),
      eager_(compile::eager_runner(program_)) {}

Routine::Chosen Routine::choose(const ProgramInputs& inputs, at::Device device) {
  const auto batch = router_.execution().kernel_batch(inputs.fixed.size(0));
  auto& chosen = chosen_[{device.is_cpu(), batch, at::get_num_threads()}];
  if (chosen.runner != nullptr) return chosen;
  if (const auto* kernel = kernel_for(inputs, device, batch)) return chosen = {kernel, device};
  const auto trial = [&] {
    const auto shortened = shorten_(inputs.to(at::kCPU));
    return compile::dry_run(device, program_.weights, [&] { eager_(shortened.to(device)); });
  };
  if (device.is_cpu() || router_.runs_eagerly_on_gpu(trial)) return chosen = {&eager_, device};
  return chosen = choose(inputs, at::kCPU);
}

const compile::Runner* Routine::kernel_for(const ProgramInputs& inputs, at::Device device,
                                           int64_t batch) {
  if (!router_.compiles_for(device)) return nullptr;
  const Stopwatch stopwatch;
  const compile::Runner* kernel = nullptr;
  try {
    if (!recording_) recording_.emplace(compile::record(program_));
    kernel = build_kernel(*recording_, inputs, device, batch);
  } catch (const compile::Unsupported& reason) {
    recording_ ? router_.give_up_kernels(reason.what(), device)
               : router_.give_up_tracing(reason.what());
  }
  router_.execution().record->compile_seconds += stopwatch.seconds();
  return kernel;
}

const compile::Runner* Routine::build_kernel(const compile::Recording& recording,
                                             const ProgramInputs& inputs, at::Device device,
                                             int64_t batch) {
  if (program_.form == Form::Arrays && !device.is_cpu()) return nullptr;
  const auto shape = device.is_cpu()
                         ? compile::choose_shape(Variant::Program, false, batch, recording.trace)
                         : compile::gpu_shape(Variant::Program, false);
  if (const auto known = kernels_.find(shape); known != kernels_.end()) return &known->second;
  auto kernel = device.is_cpu()
                    ? compile::cpu_runner(program_, recording, shape)
                    : compile::gpu_runner(program_, recording, router_.execution().gpu_for(device));
  if (!kernel) return nullptr;
  const auto trial = shorten_(inputs.to(at::kCPU));
  const auto found = kernel(trial.to(device))[0].entries.cpu();
  const Placement on_cpu(at::kCPU);
  compile::require_agreement(found, eager_(trial)[0].entries, shape, "values");
  return &(kernels_[shape] = std::move(kernel));
}

std::vector<Log> Routine::run(const ProgramInputs& inputs) {
  const auto origin = inputs.fixed.device();
  std::vector<Log> logs;
  const auto run_all = [&](at::Device wanted) {
    const auto [runner, device] = choose(inputs, wanted);
    logs = (*runner)(inputs.to(device));
    for (auto& log : logs) log = log.to(origin);
    return device;
  };
  const auto sample = [&](at::Device wanted, int64_t rows) {
    const auto [runner, device] = choose(inputs, wanted);
    const ProgramInputs part{inputs.fitted.slice(0, 0, rows), inputs.fixed.slice(0, 0, rows),
                             inputs.tables};
    for (const auto& log : (*runner)(part.to(device))) log.to(at::kCPU);
    return device;
  };
  router_.run({origin, inputs.fixed.size(0), 0, run_all, sample});
  return logs;
}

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
