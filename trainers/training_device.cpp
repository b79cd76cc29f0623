#include "odeon/trainers/training_device.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>

namespace odeon {
namespace {

/// Times the first optimiser's work on this process's share. Other processes take no part, so one
/// that runs out of memory leaves none waiting.
class Rehearsal {
 public:
  Rehearsal(const Model& model, const Workload& workload, const Execution& execution)
      : model_(model), workload_(workload), execution_(execution) {
    const auto batch = workload.batch_is_free ? 0 : workload.optimizers[0]->batch();
    const auto items = batch > 0 ? std::min(batch, workload.items) : workload.items;
    share = (items + execution.team.size - 1) / execution.team.size;
  }

  /// Seconds for one item. They grow with the items, so a part of those is enough.
  double cpu_pace() const {
    constexpr double kEnoughSeconds = 0.02;
    Objective objective(workload_.loss(), model_.trainable());
    for (auto items = std::min(kFewestGpuRows, share);; items = std::min(4 * items, share)) {
      const double seconds = time(objective, items);
      if (items == share || seconds > kEnoughSeconds) return seconds / static_cast<double>(items);
    }
  }

  struct OnGpu {
    int64_t items = 0;  ///< 0 if the GPU has failed.
    double pace = INFINITY;
  };

  /// A free batch fills the GPU, or as much of it as its memory allows.
  OnGpu on_gpu(const Gpu& gpu) const {
    const auto filling = std::max(gpu.filling_rows(), kFewestGpuRows);
    for (auto batches = workload_.batch_is_free ? std::max<int64_t>(share / filling, 1) : 1;;
         batches *= 2) {
      const auto items = (share + batches - 1) / batches;
      try {
        const ModelVisit visit(model_, gpu.device);
        Objective objective(workload_.loss(), model_.trainable());
        return {items, time(objective, items) / static_cast<double>(items)};
      } catch (const c10::Error& error) {
        const bool is_full = dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr;
        if (is_full && workload_.batch_is_free && items > kFewestGpuRows) continue;
        if (!gpu.only_where_faster) throw;
        warn_gpu_failed(error);
        return {};
      }
    }
  }

  int64_t share;  ///< Of the items in one iteration.

 private:
  /// The second of two evaluations, since the first also compiles and plans.
  double time(Objective& objective, int64_t items) const {
    objective.loss().draw_batch(items, 0);
    const auto evaluate = [&] {
      // A point that cannot be linearised is training's to report.
      const bool linearises = workload_.optimizers[0]->linearises();
      if (objective.evaluate(objective.point(), !linearises).is_finite() && linearises)
        objective.linearise(objective.point());
    };
    evaluate();
    return execution_.seconds_of(evaluate);
  }

  const Model& model_;
  const Workload& workload_;
  const Execution& execution_;
};

double expected_iterations(const Workload& workload) {
  // Gauss-Newton steps converge long before their limit.
  constexpr int64_t kGaussNewtonSteps = 20;
  int64_t total = 0;
  for (const auto& optimizer : workload.optimizers)
    total +=
        std::min(optimizer->iterations(), optimizer->linearises() ? kGaussNewtonSteps : INT64_MAX);
  return static_cast<double>(total);
}

/// All processes come to the same choice, from sums of their figures.
TrainingDevice::Choice choose_device(const Model& model, const Workload& workload,
                                     const Execution& execution) {
  const auto& team = execution.team;
  const auto holds_for_all = [&](bool own) { return team.sum(own ? 0.0 : 1.0) == 0; };
  if (!holds_for_all(execution.gpu.has_value()) || !execution.gpu) return {};
  const auto& gpu = *execution.gpu;
  if (!gpu.only_where_faster && !workload.batch_is_free) return {.on_gpu = true};

  const Rehearsal rehearsal(model, workload, execution);
  double cpu_pace = INFINITY;
  if (gpu.only_where_faster) {
    if (rehearsal.share < kFewestGpuRows) return {};
    // Eager Jacobians along weights take one trajectory at a time, which no GPU gains on.
    const bool goes_by_rows = !execution.is_fused() && workload.optimizers[0]->linearises() &&
                              !model.networks().weights.empty();
    if (!holds_for_all(!goes_by_rows)) return {};
    cpu_pace = team.sum(rehearsal.cpu_pace());
    const auto items =
        workload.batch_is_free ? std::min(rehearsal.share, gpu.filling_rows()) : rehearsal.share;
    const double seconds = cpu_pace / static_cast<double>(team.size) * static_cast<double>(items) *
                           expected_iterations(workload);
    if (seconds < gpu.start_seconds) return {};
  }
  const auto [items, pace] = rehearsal.on_gpu(gpu);
  if (team.sum(pace) >= cpu_pace) return {};
  const auto batch = std::llround(team.sum(static_cast<double>(items)));
  return {.on_gpu = true, .batch = workload.batch_is_free ? batch : 0};
}

TrainingDevice::Choice remembered_device(const Archive& saved, const Execution& execution) {
  const auto number = [&](const char* name) {
    return saved.tensors.contains(name) ? static_cast<int64_t>(saved.number(name)) : 0;
  };
  const auto& gpu = execution.gpu;
  return {gpu && (!gpu->only_where_faster || number("on_gpu") == 1), number("batch")};
}

}  // namespace

TrainingDevice::TrainingDevice(const Model& model, const Workload& workload,
                               const Execution& execution, const TrainingHooks& hooks)
    : record_(execution.record) {
  record_->is_training = true;
  auto on_failure = c10::make_scope_exit([&] { record_->is_training = false; });
  choice_ = hooks.resume ? remembered_device(hooks.resume->part("device"), execution)
                         : choose_device(model, workload, execution);
  if (choice_.on_gpu && execution.gpu) device_ = execution.gpu->device;
  visit_.emplace(model, device_);
  on_failure.release();
  clock_ = {};
  accounted_before_ = record_->total_seconds() + record_->compile_seconds;
}

/// Reverse passes and optimisers count for this device too.
TrainingDevice::~TrainingDevice() {
  const double accounted = record_->total_seconds() + record_->compile_seconds - accounted_before_;
  record_->device_seconds[device_.str()] += std::max(clock_.seconds() - accounted, 0.0);
  record_->is_training = false;
}

Archive TrainingDevice::to_archive() const {
  Archive archive;
  archive.set("on_gpu", choice_.on_gpu ? 1 : 0);
  archive.set("batch", static_cast<double>(choice_.batch));
  return archive;
}

}  // namespace odeon
