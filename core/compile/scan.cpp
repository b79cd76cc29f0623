#include "odeon/core/compile/scan.h"

#include <ATen/Parallel.h>

#include <utility>

#include "odeon/core/compile/arrays/jacobian_check.h"
#include "odeon/core/compile/cpu/cpu_executor.h"
#include "odeon/core/compile/eager/eager_executor.h"
#include "odeon/core/compile/gpu/gpu_executor.h"
#include "odeon/core/compile/kernel_check.h"
#include "odeon/core/compile/router.h"
#include "odeon/core/error.h"
#include "odeon/core/stopwatch.h"

namespace odeon {

using compile::Executor;
using compile::Variant;

/// The arguments of one call.
struct Scan::Call {
  Variant variant;
  Tensor initial;
  Tensor fitted;
  std::shared_ptr<const Schedule> schedule;

  bool finds_jacobians() const {
    return variant == Variant::Jacobian || variant == Variant::Tangent;
  }
  Call to(at::Device device) const {
    return {variant, initial.to(device), fitted.to(device),
            device.is_cpu() ? schedule->on_host() : schedule};
  }
  /// On the CPU.
  Call beginning(int64_t rows, int64_t most_steps = INT32_MAX) const {
    return {variant, initial.slice(0, 0, rows).cpu(), fitted.slice(0, 0, rows).cpu(),
            schedule->beginning(rows, most_steps)};
  }
};

/// Builds kernels as they are needed, and decides when to do without.
class Scan::Executors {
 public:
  Executors(Step its_step, Execution execution)
      : step(std::make_shared<const Step>(std::move(its_step))), router_(std::move(execution)) {}

  /// Gives `work` an executor, and the call on that executor's device.
  void route(const Call& call, const std::function<void(Executor&, const Call&)>& work) {
    const auto run = [&](at::Device wanted) {
      const auto [executor, device] = choose(call, wanted);
      work(*executor, call.to(device));
      return device;
    };
    const auto sample = [&](at::Device wanted, int64_t rows) {
      const auto [executor, device] = choose(call, wanted);
      const auto part = call.beginning(rows).to(device);
      executor->run(part.initial, part.fitted, part.schedule).cpu();
      return device;
    };
    compile::Router::Job job{call.initial.device(), call.initial.size(0),
                             std::to_underlying(call.variant), run};
    // Jacobians reach their consumer as they are found.
    if (!call.finds_jacobians()) job.sample = sample;
    router_.run(job);
  }

  std::shared_ptr<const Step> step;

 private:
  struct Chosen {
    Executor* executor = nullptr;
    at::Device device = at::kCPU;
  };

  Chosen choose(const Call& call, at::Device device) {
    const auto batch = router_.execution().kernel_batch(call.initial.size(0));
    auto& chosen = chosen_[{call.variant, device.is_cpu(), batch, at::get_num_threads()}];
    if (chosen.executor != nullptr) return chosen;
    if (device.is_cpu() && is_sooner_done_eagerly(call)) return {eager(eager_on_cpu_, {}), device};
    if (auto* kernel = kernel_for(call, device, batch)) return chosen = {kernel, device};
    if (device.is_cpu()) return chosen = {eager(eager_on_cpu_, {}), device};
    // Eager Jacobians take a trajectory at a time, so even the CPU's kernel is far faster.
    const bool prefers_cpu = call.finds_jacobians() && router_.compiles_for(at::kCPU);
    if (prefers_cpu || !router_.runs_eagerly_on_gpu([&] { return try_on(call, device); }))
      return chosen = choose(call, at::kCPU);
    const compile::EagerOptions options{router_.execution().precision, router_.can_repeat_steps()};
    return chosen = {eager(eager_on_gpu_, options), device};
  }

  Executor* eager(std::unique_ptr<Executor>& slot, const compile::EagerOptions& options) const {
    if (!slot) slot = compile::make_eager_executor(step, options);
    return slot.get();
  }

  compile::DryRun try_on(const Call& call, at::Device device) const {
    const auto part = call.beginning(2, 1);
    const auto signals = at::zeros({part.initial.size(0), step->columns.signals}, at::kDouble);
    for (int64_t n = 0; n < signals.size(0); ++n) {
      if (part.schedule->steps[n] > 0)
        part.schedule->signals(n, 0, 1, signals[n].data_ptr<double>());
    }
    const StepInputs in{part.initial.detach(), part.fitted.detach(), part.schedule->fixed, signals};
    return compile::dry_run(device, step->weights, [&] {
      step->function(
          {in.carry.to(device), in.fitted.to(device), in.fixed.to(device), in.signals.to(device)});
    });
  }

  /// Calls `work` with the trace, unless there can be none, and counts its time as compiling.
  void with_trace(at::Device device, const std::function<void(const compile::Trace&)>& work) {
    if (!router_.compiles_for(device)) return;
    const Stopwatch stopwatch;
    try {
      if (!trace_) trace_.emplace(compile::trace(*step));
      work(*trace_);
    } catch (const compile::Unsupported& reason) {
      trace_ ? router_.give_up_kernels(reason.what(), device)
             : router_.give_up_tracing(reason.what());
    }
    router_.execution().record->compile_seconds += stopwatch.seconds();
  }

  /// Gradients always get their kernel, since they are asked for again and again.
  bool is_sooner_done_eagerly(const Call& call) {
    if (call.variant != Variant::Values || !call.schedule->is_on_host()) return false;
    bool is_sooner = false;
    with_trace(at::kCPU, [&](const compile::Trace& trace) {
      is_sooner = router_.spares_compiling(trace, call.initial.size(0),
                                           std::ranges::max(call.schedule->steps));
    });
    return is_sooner;
  }

  /// Null if there can be none.
  Executor* kernel_for(const Call& call, at::Device device, int64_t batch) {
    Executor* kernel = nullptr;
    with_trace(device, [&](const compile::Trace& trace) {
      kernel = build_kernel(trace, call, device, batch);
    });
    return kernel;
  }

  Executor* build_kernel(const compile::Trace& trace, const Call& call, at::Device device,
                         int64_t batch) {
    const bool has_arrays = trace.graph.form() == Form::Arrays;
    if (has_arrays && !device.is_cpu()) return nullptr;
    const auto variant = call.finds_jacobians() && !has_arrays ? Variant::Jacobian : call.variant;
    const bool single =
        !call.finds_jacobians() && router_.execution().precision == Precision::Float32;
    const auto shape = device.is_cpu() ? compile::choose_shape(variant, single, batch, trace)
                                       : compile::gpu_shape(variant, single);
    if (const auto known = fused_.find(shape); known != fused_.end()) return known->second.get();
    auto executor = device.is_cpu() ? compile::make_cpu_executor(step, trace, shape)
                                    : compile::make_gpu_executor(
                                          step, trace, shape, router_.execution().gpu_for(device));
    if (!executor) return nullptr;
    if (has_arrays && call.finds_jacobians()) {
      compile::check_array_jacobians(*executor, shape, step, call.initial, call.fitted,
                                     *call.schedule);
    } else {
      compile::check_kernel(*executor, device, shape, step, call.initial, call.fitted,
                            *call.schedule);
    }
    return (fused_[shape] = std::move(executor)).get();
  }

  compile::Router router_;
  std::optional<compile::Trace> trace_;
  std::unique_ptr<Executor> eager_on_cpu_, eager_on_gpu_;
  std::map<compile::KernelShape, std::unique_ptr<Executor>> fused_;
  /// By the variant, whether it is asked of the CPU, the batch and the number of threads.
  std::map<std::tuple<Variant, bool, int64_t, int>, Chosen> chosen_;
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

Scan::Call Scan::call_of(const Tensor& initial, const Tensor& fitted,
                         std::shared_ptr<const Schedule> schedule) const {
  const auto& step = *executors_->step;
  check_shapes(step.columns, initial, fitted, *schedule);
  return {step.needs_gradient(initial, fitted) ? Variant::Gradient : Variant::Values, initial,
          fitted, std::move(schedule)};
}

Tensor Scan::run(const Tensor& initial, const Tensor& fitted,
                 const std::shared_ptr<const Schedule>& schedule) const {
  Tensor results;
  executors_->route(call_of(initial, fitted, schedule), [&](Executor& executor, const Call& call) {
    results = executor.run(call.initial, call.fitted, call.schedule).to(initial.device());
  });
  return results;
}

Scored Scan::score(const Tensor& initial, const Tensor& fitted,
                   const std::shared_ptr<const Schedule>& schedule, const SquaredLoss& loss) const {
  Scored scored;
  executors_->route(call_of(initial, fitted, schedule), [&](Executor& executor, const Call& call) {
    if (call.initial.device() == initial.device()) {
      scored = executor.score(call.initial, call.fitted, call.schedule, loss);
      return;
    }
    const auto results =
        executor.run(call.initial, call.fitted, call.schedule).to(initial.device());
    scored = {results.detach(), loss(results)};
  });
  return scored;
}

void Scan::sensitivities(const Tensor& initial, const Tensor& fitted,
                         const std::shared_ptr<const Schedule>& schedule,
                         const SensitivityConsumer& consumer) const {
  auto whole = call_of(initial, fitted, schedule);
  whole.variant = Variant::Jacobian;
  executors_->route(whole, [&](Executor& executor, const Call& call) {
    executor.sensitivities(
        call.initial, call.fitted, *call.schedule,
        [&](const Sensitivities& block) { consumer(block.to(initial.device())); });
  });
}

void Scan::sensitivities_from(const Tensor& initial, const Tensor& of_initial, const Tensor& fitted,
                              const std::shared_ptr<const Schedule>& schedule,
                              const SensitivityConsumer& consumer) const {
  const auto& step = *executors_->step;
  auto whole = call_of(initial, fitted, schedule);
  // Forward mode takes a pass for each unknown, and reverse mode one for each output.
  const auto unknowns = weight_count(step.weights) + step.columns.fitted;
  whole.variant = unknowns <= step.columns.carry ? Variant::Tangent : Variant::Jacobian;
  executors_->route(whole, [&](Executor& executor, const Call& call) {
    executor.sensitivities_from(
        call.initial, of_initial.to(call.initial.device()), call.fitted, *call.schedule,
        [&](const Sensitivities& block) { consumer(block.to(initial.device())); });
  });
}

}  // namespace odeon
