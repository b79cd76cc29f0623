#pragma once

#include "odeon/core/problem.h"
#include "odeon/trainers/fit/data_fit.h"

namespace odeon {

/// The physics of a model, with its learned terms resting at their offsets.
std::shared_ptr<const System> without_networks(const System& system);

/// That physics, fitted on its own.
struct FittedPhysics {
  Archive values;  ///< Empty if it has none to fit, or cannot be solved.
  double seconds = 0;
};
/// Fits it to the training observations, from the model's present values.
FittedPhysics fit_physics(const Model& model, Problem problem, const TrainOptions& options,
                          const Execution& execution, const TrainingHooks& hooks);

/// Compares a fit that has just ended with `physics`, on data that neither has seen. Unless the
/// learned terms clearly gain there, it fits again from the physics with their weights held ever
/// less firmly, and keeps the best of all, which may be the physics alone. `start` is where the fit
/// began. Empty if neither can be solved.
std::optional<LearnedGain> test_learned_terms(DataFit& fit, const FittedPhysics& physics,
                                              const DataShare& held_back,
                                              const DataFit::Snapshot& start);

}  // namespace odeon
