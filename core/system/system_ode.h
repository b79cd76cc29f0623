#pragma once

#include <memory>

#include "odeon/core/system/system.h"

namespace odeon {

/// The system as the solver sees it, without names or bindings.
Ode ode_of(const std::shared_ptr<const System>& system, const Networks& networks,
           FlowMap flow = {});

}  // namespace odeon
