#pragma once

#include "odeon/core/solve/march.h"

namespace odeon {

/// The march in instalments, for a host that learns its inputs only as time passes. Each run lands
/// on its outputs, and the next goes on from there with new tables, as it would from a knot.
///
/// One more fixed column follows the MarchArguments: 1 in a run that starts the trajectory. The
/// program can only be recorded, and its host must keep the variables from run to run. Those that
/// last come first, and are alike for all adaptive schemes of a system, so a stiff method can take
/// over from one that gave up.
Program resumable_march(const Scheme& scheme);

}  // namespace odeon
