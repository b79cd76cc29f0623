#pragma once

#include "odeon/core/data/observations.h"
#include "odeon/core/system/system.h"

namespace odeon {

/// Shows the physics how the observed states change, and throws InputError, blaming `place`, if it
/// finds that implausible.
void require_plausible(const std::shared_ptr<const System>& system,
                       const Observations& observations, const Place& place);

/// A message with its place, if the data begin after t = 0 and their first values plainly
/// contradict a stated initial state, which was then probably meant for t = 0. Otherwise empty.
std::string describe_late_start(const std::shared_ptr<const System>& system,
                                const Observations& observations);

/// `[samples, states]`, NaN where a state is not observed.
Tensor observed_states(const Observations& observations, const System& system);

}  // namespace odeon
