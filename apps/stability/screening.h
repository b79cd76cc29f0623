#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "odeon/apps/stability/options.h"
#include "odeon/apps/stability/peak_solver.h"
#include "odeon/models/surrogate.h"

namespace odeon {

struct Peaks {
  std::vector<double> angles;  ///< The largest angle, or difference of angles, in radians.
  std::vector<Synchronism> verdicts;
  double seconds = 0;  ///< Without compiling.
};

struct ClearingTime {
  /// critical, stable_throughout, unstable_at_once, or unknown if a run failed before any was
  /// unstable.
  std::string status;
  double value = NAN;             ///< The longest duration before the first unstable one.
  std::vector<double> durations;  ///< The first, even scan.
  Peaks peaks;
};

/// Runs a problem for many values of its ranges at once, with fixed steps or with a surrogate, and
/// follows the largest angle.
class Screening {
 public:
  /// Without a surrogate, `solver` must have a step.
  Screening(const Problem& problem, StabilityOptions options, SolverOptions solver,
            const Surrogate* surrogate, Execution execution);

  double limit() const { return limit_; }
  /// `values` is `[runs, axes]`.
  Peaks peaks(const std::vector<const Definition*>& axes, const Tensor& values) const;
  /// The states at `times`, `[runs, times, states]`; NaN after a run fails.
  Tensor trajectories(const Definition& axis, const Numbers& values, const Numbers& times) const;

  /// Scans the durations evenly and then ever more finely before the first unstable one.
  ClearingTime clearing_time(const Definition& duration) const;

 private:
  FlowMap flow_map(const std::shared_ptr<const System>& system) const;
  Networks networks() const { return surrogate_ == nullptr ? Networks{} : surrogate_->networks(); }

  const Problem& problem_;
  StabilityOptions options_;
  SolverOptions solver_;
  const Surrogate* surrogate_;
  Execution execution_;
  double limit_;
  mutable std::optional<PeakSolver> peak_solver_;
};

}  // namespace odeon
