#pragma once

#include "odeon/apps/assessment.h"

namespace odeon {

/// Says where a module's own stop, such as a cell's cut-off, ends an episode whose measurements go
/// on. Those are then compared with a model that stands still. Empty if that happens nowhere.
std::string describe_early_cut_off(const Problem& problem, const Assessment& assessment);

}  // namespace odeon
