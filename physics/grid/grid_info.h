#pragma once

#include "odeon/physics/grid/power_grid.h"

namespace odeon::grid {

/// The states, parameters and outputs of a grid. Without `parts`, those that every grid has, and
/// the defaults that a case gives are NaN.
PhysicsInfo grid_info(const std::shared_ptr<const GridParts>& parts,
                      const PowerGridOptions& options);

}  // namespace odeon::grid
