#pragma once

#include "odeon/physics/grid/flow_equations.h"

namespace odeon::grid {

struct LimitSearch {
  FlowState state;
  std::optional<std::string> failure;  ///< Why `state` is no solution.
  bool failed_at_limits = false;       ///< It had converged before further plants were limited.
  std::vector<size_t> unsettled;  ///< Plants left at a limit, since releasing them did not last.
};

/// Solves from `start`, and switches plants until each either holds its voltage within its limits,
/// or is at its upper limit with the voltage not above the set point, or at its lower limit with
/// the voltage not below. `most` bounds the iterations of each solve.
///
/// All plants that want to switch do so together. Where that would repeat an earlier choice, only
/// one does, as in the block pivoting of Judice and Pires (1994).
LimitSearch search_limits(FlowEquations& equations, const std::vector<Plant>& plants,
                          FlowState start, int64_t most);

}  // namespace odeon::grid
