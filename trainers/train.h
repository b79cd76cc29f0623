#pragma once

#include <memory>
#include <vector>

#include "odeon/models/pinn.h"
#include "odeon/models/ude.h"
#include "odeon/trainers/estimates.h"
#include "odeon/trainers/train_options.h"
#include "odeon/trainers/training_loop.h"

namespace odeon {

struct Trained {
  TrainingResult training;
  std::vector<Estimate> estimates;
};

/// Throws InputError if `train` would have nothing to move or nothing to fit.
void require_trainable(const Model& model, const Problem& problem, const TrainOptions& options);

/// Trains a model by the method of its kind. Tensors that require no gradient stay as they are.
Trained train(Model& model, Problem& problem, const TrainOptions& options = {},
              const Execution& execution = {}, const TrainingHooks& hooks = {});

/// Fits the training observations through the solver. Those held out for validation get that role.
Trained train_ude(Ude& model, Problem& problem, const TrainOptions& options,
                  const Execution& execution, const TrainingHooks& hooks);

/// Fits the physics at collocation points, and any training observations.
Trained train_pinn(Pinn& model, const Problem& problem, const TrainOptions& options,
                   const Execution& execution, const TrainingHooks& hooks);

}  // namespace odeon
