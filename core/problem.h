#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/compile/execution.h"
#include "odeon/core/data/observations.h"
#include "odeon/core/solve/solver_options.h"
#include "odeon/core/system/system.h"

namespace odeon {

/// A configuration, apart from training.
struct ProblemOptions {
  SystemOptions physics;
  TimeOptions time;
  DataOptions data;
  SolverOptions solver;
  /// Cuts the record as release 0.1.0 did, for a run that it trained.
  bool keeps_old_episodes = false;
};

/// A system with its data read, cut into episodes and checked.
struct Problem {
  /// Empty, for a caller that fills in the parts that it needs.
  Problem() = default;
  /// `execution` serves `data.simulate`.
  explicit Problem(ProblemOptions options, const Execution& execution = {});

  std::shared_ptr<const System> system;
  SolverOptions solver;
  std::shared_ptr<const Timeline> outputs;  ///< Every episode, with the times of its results.
  Observations observations;
  std::optional<double> training_end;  ///< If results go on after it.
  std::optional<Clock> clock;
  /// With `data.simulate`: what made the data, and its states at the times of `outputs`.
  std::shared_ptr<const System> true_system;
  Tensor true_states;
  std::vector<std::string> notes;  ///< What was read and what was left out.
  /// Why the data should not be fitted as they are, if there is a reason. Predictions ignore it.
  std::string objection;

  /// Columns of the true system at the times of `outputs`.
  Tensor true_columns(const std::vector<std::string>& columns) const;

  int64_t nodes() const { return std::ssize(*outputs->nodes); }
};

/// `count` times from `from` to `to`, both included.
std::vector<double> evenly_spaced(double from, double to, int64_t count);

}  // namespace odeon
