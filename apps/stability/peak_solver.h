#pragma once

#include <functional>

#include "odeon/core/compile/scan.h"
#include "odeon/core/solve/planner.h"

namespace odeon {

enum class Synchronism : uint8_t { Stable, Unstable, Unknown };

/// The largest difference between the angles of each row, `[batch, 1]`, or the size of a lone one.
Tensor separation(const Tensor& angles);

/// Solves an Ode with fixed steps, and follows the largest separation of its rotor angles.
/// A run's whole time loop is one kernel.
class PeakSolver {
 public:
  PeakSolver(Ode ode, Port angles, const SolverOptions& options, const Execution& execution);

  struct Results {
    Tensor states;  ///< `[results, states]`, NaN after a run fails.
    Tensor peaks;   ///< `[results]`: the largest so far, in radians.

    /// A run that fails after it has passed the limit is unstable all the same.
    std::vector<Synchronism> verdicts(double limit) const;
  };
  Results solve(Task& task, const Tensor& initial, const Tensor& fitted);

 private:
  Planner planner_;
  Scan scan_;
};

/// The first of some durations of a fault that is not stable, or their count if all are.
struct FirstLoss {
  int64_t position;
  Synchronism verdict;
};

/// Stability can return at longer faults, so bisection would not do. This tries the durations from
/// `from` up to `count` in order, `batch` at a time, by `verdicts(first, how many)`.
FirstLoss first_loss(int64_t from, int64_t count, int64_t batch,
                     const std::function<std::vector<Synchronism>(int64_t, int64_t)>& verdicts);

}  // namespace odeon
