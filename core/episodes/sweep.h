#pragma once

#include <memory>
#include <vector>

#include "odeon/core/episodes/episode_inputs.h"

namespace odeon {

/// A system with one node for each row of `values`, in which the `range` bindings `axes`, laid side
/// by side, take that row's values. Other ranges keep their usual value.
std::shared_ptr<const System> sweep(const System& system,
                                    const std::vector<const Definition*>& axes,
                                    const Tensor& values);

struct SweptRuns {
  Trajectories trajectories;  ///< With one result each, at the end.
  Tensor initial;
};

/// The same rows for the solver, through `episode`. Unlike a node, each costs only its numbers.
SweptRuns sweep_runs(const std::shared_ptr<const System>& system,
                     const std::vector<const Definition*>& axes, const Tensor& values,
                     const Episode& episode);

/// `count` evenly spread points of Sobol's sequence in the unit cube, after the first `skipped`.
Tensor sobol_points(int64_t count, int64_t dimensions, int64_t skipped = 0);

}  // namespace odeon
