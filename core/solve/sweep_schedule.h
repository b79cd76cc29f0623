#pragma once

#include "odeon/core/solve/grid.h"

namespace odeon {

struct SweepSchedule {
  std::shared_ptr<const Schedule>
      schedule;  ///< For SystemStep::advance, with one result at the end.
  Tensor initial;
};

/// Fixed steps through `episode` for each row of `values`, as for `sweep`. Unlike a node, a row
/// costs little more than its numbers: those that switch at the same times share their steps.
SweepSchedule schedule_sweep(const System& system, const SwitchFinder& finder,
                             const std::vector<const Definition*>& axes, const Tensor& values,
                             const Episode& episode, const SolverOptions& options);

}  // namespace odeon
