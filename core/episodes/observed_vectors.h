#pragma once

#include <vector>

#include "odeon/core/data/data_options.h"
#include "odeon/core/system/system.h"

namespace odeon {

/// Gives each state of unknown size that starts from `{observed: first}` as many elements as the
/// data files have columns for.
void size_observed_starts(const DataOptions& data, SystemOptions& physics);

/// Replaces each whole vector by its elements: `u` from the column `c` becomes `u[0]` from `c[0]`,
/// and so on. Throws InputError for a name that the system lacks.
std::vector<Observed> observed_elements(const System& system, const std::vector<Observed>& observe);

}  // namespace odeon
