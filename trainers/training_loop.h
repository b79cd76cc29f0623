#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/compile/execution.h"
#include "odeon/trainers/optimizers/optimizer.h"

namespace odeon {

/// One optimiser on one loss.
struct Stage {
  std::function<std::shared_ptr<Loss>()> loss;
  std::shared_ptr<const Optimizer> optimizer;
  /// Describes a stage on an easier loss, which only prepares the way; empty for the real one.
  std::string warm_up;
  std::string purpose;  ///< Of a stage on the real loss that is not the first of its kind.

  std::string label() const {
    return optimizer->name() + (warm_up.empty() ? "" : " on " + warm_up) +
           (purpose.empty() ? "" : " " + purpose);
  }
};

struct TrainingPlan {
  std::vector<Tensor> variables;
  int64_t decayed = 0;  ///< How many elements at their start are weights.
  std::vector<Stage> stages;
  std::shared_ptr<Loss> validation;  ///< If set, the point with the lowest value of it is kept.
  int64_t patience = 20;             ///< Looks at it without a new best, before a stage ends.
  std::optional<double> target_rmse;
  Archive device;        ///< How the device was chosen, to be saved with the loop's state.
  Tensor first_weights;  ///< The weights before any training, if they have moved since.
};

struct HistoryRow {
  int64_t iteration;
  int64_t stage;
  double loss;
  double validation_loss;  ///< NaN where it was not looked at.
  double seconds;
};

struct TrainingResult {
  /// target_rmse, converged, no_progress, early_stopping, max_iterations or interrupted.
  std::string stop_reason;
  int64_t iterations = 0;
  double loss = NAN;
  double seconds = 0;  ///< Without compiling and saving.
  std::vector<std::string> stages;
  std::vector<HistoryRow> history;
};

struct TrainingHooks {
  /// After every step, with the share of the stage that is done.
  std::function<void(const std::string& stage, double share, double loss)> progress;
  std::function<bool()> interrupted;
  /// Receives the loop's state now and then, and when it stops. The model is at its point.
  std::function<void(const Archive& state)> checkpoint;
  /// Called once a fit has taken its process's share of the observations. A UDE's needs nothing
  /// more of the Problem from then on.
  std::function<void()> release_data;
  double checkpoint_seconds = 10;
  /// A state to go on from. The run then ends with the same bits as one that was never stopped.
  std::optional<Archive> resume;
};

/// The one loop behind every method of training. It leaves the variables at the result.
/// Throws NumericalError if the loss is not finite where a stage starts.
TrainingResult run_training(const TrainingPlan& plan, const TrainingHooks& hooks = {},
                            const Execution& execution = {});

}  // namespace odeon
