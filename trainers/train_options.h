#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "odeon/models/pinn.h"
#include "odeon/models/surrogate.h"
#include "odeon/trainers/optimizers/optimizer.h"

namespace odeon {

enum class TrainingMethod : uint8_t { Ude, Pinn };

struct LossWeights {
  double physics = 1;
  double data = 1;
  double initial = 1;  ///< Of a soft initial condition.
};

enum class PinnKind : uint8_t {
  Windows,    ///< A small network for each window of time.
  Single,     ///< One network for all of it.
  Surrogate,  ///< One network for a short step from anywhere in the `range` bindings.
};

struct PinnOptions {
  PinnKind kind = PinnKind::Windows;
  /// The largest relative L2 error of any state against the solver that counts as success.
  double tolerance = 1e-4;
  int64_t units = 20;  ///< In each window's hidden layer.
  PinnNetworkOptions network;
  SurrogateOptions surrogate;
  int64_t points = 2000;  ///< Collocation points of a single network or a surrogate.
  bool resample = false;  ///< Redraws them by the residual before each optimiser after the first.
  LossWeights weights;
};

/// The `train:` block of a configuration.
struct TrainOptions {
  TrainingMethod method = TrainingMethod::Ude;
  Precision precision = Precision::Float64;
  int64_t seed = 0;
  /// Run one after another. By default they are chosen for the size of the problem.
  std::vector<std::shared_ptr<const Optimizer>> optimizers;
  std::optional<double> target_rmse;  ///< Stops at this training error, in the data's units.
  /// The share of the training data that decides when to stop. By default 0.15 for learned terms on
  /// twenty or more measured episodes, and otherwise none.
  std::optional<double> validation;
  int64_t patience = 30;  ///< Looks at the validation data without a new best, before stopping.
  /// Observations in the first segments of a warm-up, or 0 for none. By default there is one for
  /// oscillators and long records.
  std::optional<int64_t> segment;
  /// Observations count half as much for each such time that they lie before the latest.
  std::optional<double> half_life;
  int64_t ensemble = 1;  ///< Models trained from different starts on reweighted data.
  PinnOptions pinn;
  Place place;
  /// The most starts to try if a fit leaves more than noise; 1 for no search.
  int64_t starts = 500;

  /// The options for one member of the ensemble, which has a seed of its own.
  TrainOptions member(int64_t number) const {
    auto own = *this;
    own.seed += number * 1'000'003;
    return own;
  }
};

void read_options(const Setting& block, TrainOptions& options);
void validate(const TrainOptions& options);

}  // namespace odeon
