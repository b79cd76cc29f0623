#pragma once

#include "odeon/core/system/system_options.h"

namespace odeon {

/// Adds what the module and the events imply: the module's outputs, stops and limits, and a binding
/// for each column that triggers an event. Completing them again changes nothing.
SystemOptions completed(SystemOptions options);

}  // namespace odeon
