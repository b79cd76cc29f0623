#pragma once

#include "odeon/core/data/observations.h"
#include "odeon/core/system/system.h"

namespace odeon {

/// Shows the physics how the observed states change, and throws InputError, blaming `place`, if it
/// finds that implausible.
void require_plausible(const std::shared_ptr<const System>& system,
                       const Observations& observations, const Place& place);

/// `[samples, states]`, NaN where a state is not observed.
Tensor observed_states(const Observations& observations, const System& system);

}  // namespace odeon
