#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "odeon/core/stopwatch.h"
#include "odeon/models/model.h"
#include "odeon/trainers/training_loop.h"

namespace odeon {

/// What training will do, as far as the choice of a device depends on it.
struct Workload {
  /// For this process alone, on the device that the model is on at the time.
  std::function<std::shared_ptr<Loss>()> loss;
  int64_t items;  ///< Episodes or collocation points.
  std::vector<std::shared_ptr<const Optimizer>> optimizers;
  bool batch_is_free = false;  ///< The first optimiser's batch is a default, and may be replaced.
};

/// Keeps a model on the device that it trains on, while this lives.
///
/// With `Gpu::only_where_faster`, the loss is timed on the CPU and, if training there would take
/// longer than starting the GPU, on the GPU too. A resumed run repeats the earlier choice, so that
/// it goes on with the same batches and the same rounding.
class TrainingDevice {
 public:
  TrainingDevice(const Model& model, const Workload& workload, const Execution& execution,
                 const TrainingHooks& hooks);
  TrainingDevice(const TrainingDevice&) = delete;
  TrainingDevice& operator=(const TrainingDevice&) = delete;
  ~TrainingDevice();

  struct Choice {
    bool on_gpu = false;
    int64_t batch = 0;  ///< In place of a free batch, or 0 to leave that.
  };
  const Choice& choice() const { return choice_; }
  /// For `TrainingPlan::device`.
  Archive to_archive() const;

 private:
  std::shared_ptr<ExecutionRecord> record_;
  Choice choice_;
  at::Device device_ = at::kCPU;
  std::optional<ModelVisit> visit_;
  Stopwatch clock_;
  double accounted_before_;
};

}  // namespace odeon
