#pragma once

#include "odeon/physics/grid/case.h"

namespace odeon::grid {

/// Finds the reactive power with which the `converters` of a finished case hold their voltages, by
/// a power flow with the default options, and adds it to the loads. No converter is left.
void settle_converters(Case& grid);

}  // namespace odeon::grid
