#pragma once

#include <cmath>

#include "odeon/apps/stability/peak_solver.h"
#include "odeon/core/options/setting.h"

namespace odeon {

/// Times are in seconds.
struct SearchOptions {
  double limit = 180;          ///< The most degrees between any two machines of a stable run.
  double resolution = 0.001;   ///< Durations are multiples of this,
  double longest = 1;          ///< up to this.
  int64_t stride = 16;         ///< So many apart are tried where runs stay far from the limit.
  std::optional<double> step;  ///< The first solver step; by default from the fastest mode.
  Place place;

  int64_t durations() const { return 1 + static_cast<int64_t>(longest / resolution + 1e-6); }
};

void read_options(const Setting& block, SearchOptions& options);
void validate(const SearchOptions& options);

struct Clearing {
  /// In the order of the ranking.
  enum class Status : uint8_t {
    UnstableAtOnce,
    Critical,
    SolverFailure,
    StableThroughout,
    Islanded
  };

  Status status = Status::Critical;
  double stable = NAN;  ///< The last duration before the first unstable one, or the longest tried.
};

/// Runs a fault for some durations, which count in multiples of the resolution, with steps no
/// longer than the second argument.
using FaultTrials = std::function<PeakSolver::Results(const std::vector<int64_t>&, double)>;

/// Finds the first unstable duration. Stability can return at longer faults, so bisection would not
/// do: it goes up in strides, and fills in wherever the peaks could have passed the limit between
/// them. Then it halves `step` until the answer stays the same.
Clearing find_clearing_time(const FaultTrials& trials, double step, const SearchOptions& options);

/// The size of the largest eigenvalue of `rate` at `state`, which is `[1, states]`, if only the
/// states that are 1 in a row of `moving` move. There is one answer for each such row.
std::vector<double> fastest_rates(const std::function<Tensor(const Tensor&)>& rate,
                                  const Tensor& state, const Tensor& moving);

}  // namespace odeon
