#pragma once

#include "odeon/core/data/clock.h"
#include "odeon/core/system/system_options.h"

namespace odeon {

/// The local time as values that formulas and networks can name: `time_of_day`, `weekday`,
/// `weekend`, and the smooth cycles `daily` and `yearly`. docs/data.md defines them.
Bindings calendar_bindings(const Clock& clock);

}  // namespace odeon
