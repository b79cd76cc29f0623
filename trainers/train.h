#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "odeon/models/pinn.h"
#include "odeon/models/surrogate.h"
#include "odeon/models/ude.h"
#include "odeon/models/windowed_pinn.h"
#include "odeon/trainers/estimates.h"
#include "odeon/trainers/train_options.h"
#include "odeon/trainers/training_loop.h"
#include "odeon/trainers/verdict.h"

namespace odeon {

struct Trained {
  TrainingResult training;
  std::vector<Estimate> estimates;
  std::vector<Population> populations;
  std::optional<Verdict> verdict;  ///< Of a fit to data that was not interrupted.
};

/// Throws InputError if `train` would have nothing to move or nothing to fit.
void require_trainable(const Model& model, const Problem& problem, const TrainOptions& options);

/// Trains a model by the method of its kind. Tensors that require no gradient stay as they are.
/// It trains on `execution.gpu`, or else where the model is, and leaves the model where it was.
Trained train(Model& model, Problem& problem, const TrainOptions& options = {},
              const Execution& execution = {}, const TrainingHooks& hooks = {});

// The methods that `train` chooses from, for a model on the CPU.

/// Fits the training observations through `solver`. Those held out for validation get that role.
Trained fit_data(Model& model, std::shared_ptr<const Integrator> solver, Problem& problem,
                 const TrainOptions& options, const Execution& execution,
                 const TrainingHooks& hooks);
/// Fits the physics at collocation points, and any training observations.
Trained train_single_network(Pinn& model, const Problem& problem, const TrainOptions& options,
                             const Execution& execution, const TrainingHooks& hooks);
/// Fits any unknowns to the observations, and then keeps the windows of the whole problem.
Trained train_windows(WindowedPinn& model, Problem& problem, const TrainOptions& options,
                      const Execution& execution, const TrainingHooks& hooks);
Trained train_surrogate(Surrogate& model, const TrainOptions& options, const Execution& execution,
                        const TrainingHooks& hooks);

/// A flow network's states after its whole horizon, and the solver's, from points that were not
/// among the first `trained_points`.
std::pair<Tensor, Tensor> compare_on_unseen_points(const FlowNetwork& flow,
                                                   const SolverOptions& solver,
                                                   int64_t trained_points,
                                                   const Execution& execution);

}  // namespace odeon
