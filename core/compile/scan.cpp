#include "odeon/core/compile/scan.h"

#include <ATen/Parallel.h>

#include <utility>

#include "odeon/core/compile/cpu/cpu_executor.h"
#include "odeon/core/compile/gpu/gpu_executor.h"
#include "odeon/core/compile/kernel_check.h"
#include "odeon/core/error.h"
#include "odeon/core/stopwatch.h"

namespace odeon {

using compile::Variant;

/// Builds kernels as they are needed, and decides when to do without.
class Scan::Executors {
 public:
  Executors(Step its_step, Execution execution)
      : step(std::make_shared<const Step>(std::move(its_step))),
        execution_(std::move(execution)),
        fallback_(execution_),
        eager_(compile::on_device(step, compile::make_eager_executor(step), at::kCPU)) {}

  /// `schedule` gives the steps that a new kernel is checked on.
  compile::Executor& choose(Variant variant, bool allow_single, int64_t trajectories,
                            const Tensor& initial, const Tensor& fitted, const Schedule& schedule) {
    if (fallback_.is_eager()) return *eager_;
    const auto device = fallback_.device_for(trajectories, weight_count(step->weights));
    const auto batch = execution_.kernel_batch(trajectories);
    const bool single = allow_single && execution_.precision == Precision::Float32;
    auto& chosen = chosen_[{variant, single, device.is_cpu(), batch, at::get_num_threads()}];
    if (chosen != nullptr) return *chosen;

    const Stopwatch stopwatch;
    try {
      if (!trace_) trace_.emplace(compile::trace(*step));
      const auto shape = device.is_cpu() ? compile::choose_shape(variant, single, batch, *trace_)
                                         : compile::gpu_shape(variant, single);
      if (!fused_.contains(shape)) {
        auto executor = compile::on_device(
            step,
            device.is_cpu() || !execution_.gpu
                ? compile::make_cpu_executor(step, *trace_, shape)
                : compile::make_gpu_executor(step, *trace_, shape, *execution_.gpu),
            device);
        compile::check_kernel(*executor, *eager_, shape, *step, initial.cpu(), fitted.cpu(),
                              schedule);
        fused_[shape] = std::move(executor);
      }
      chosen = fused_.at(shape).get();
      if (!device.is_cpu()) execution_.record->device = device;
    } catch (const compile::Unsupported& reason) {
      fallback_.give_up(reason.what(), trace_ && !device.is_cpu());
    }
    execution_.record->compile_seconds += stopwatch.seconds();
    return choose(variant, allow_single, trajectories, initial, fitted, schedule);
  }

  std::shared_ptr<const Step> step;

 private:
  Execution execution_;
  Fallback fallback_;
  std::unique_ptr<compile::Executor> eager_;
  std::optional<compile::Trace> trace_;
  std::map<compile::KernelShape, std::unique_ptr<compile::Executor>> fused_;
  std::map<std::tuple<Variant, bool, bool, int64_t, int>, compile::Executor*> chosen_;
};

namespace {

void check_shapes(const StepColumns& columns, const Tensor& initial, const Tensor& fitted,
                  const Schedule& schedule) {
  const auto check = [&](std::string_view name, const Tensor& tensor, int64_t width) {
    require(tensor.sizes().equals({schedule.trajectories(), width}) &&
                tensor.scalar_type() == at::kDouble,
            "{} must be float64 [{}, {}]", name, schedule.trajectories(), width);
  };
  require(schedule.trajectories() > 0, "there are no trajectories to run");
  check("the initial states", initial, columns.carry);
  check("the fitted values", fitted, columns.fitted);
  check("the fixed values", schedule.fixed, columns.fixed);
}

}  // namespace

Scan::Scan(Step step, Execution execution)
    : executors_(std::make_shared<Executors>(std::move(step), std::move(execution))) {}

compile::Executor& Scan::executor_for(const Tensor& initial, const Tensor& fitted,
                                      const Schedule& schedule) const {
  const auto& step = *executors_->step;
  check_shapes(step.columns, initial, fitted, schedule);
  const bool gradient =
      at::GradMode::is_enabled() &&
      (initial.requires_grad() || fitted.requires_grad() || !step.weights.empty());
  return executors_->choose(gradient ? Variant::Gradient : Variant::Values, true,
                            schedule.trajectories(), initial, fitted, schedule);
}

Tensor Scan::run(const Tensor& initial, const Tensor& fitted,
                 const std::shared_ptr<const Schedule>& schedule) const {
  return executor_for(initial, fitted, *schedule).run(initial, fitted, schedule);
}

Scored Scan::score(const Tensor& initial, const Tensor& fitted,
                   const std::shared_ptr<const Schedule>& schedule, const SquaredLoss& loss) const {
  return executor_for(initial, fitted, *schedule).score(initial, fitted, schedule, loss);
}

void Scan::sensitivities(const Tensor& initial, const Tensor& fitted, const Schedule& schedule,
                         const SensitivityConsumer& consumer) const {
  check_shapes(executors_->step->columns, initial, fitted, schedule);
  executors_->choose(Variant::Jacobian, false, schedule.trajectories(), initial, fitted, schedule)
      .sensitivities(initial, fitted, schedule, consumer);
}

}  // namespace odeon
