#pragma once

#include "odeon/apps/report/page.h"
#include "odeon/apps/run_summary.h"

namespace odeon {

/// Each table against its first input, with a curve for some knots of the second or some nodes, and
/// with the 95 % intervals of fitted values.
std::vector<Figure> table_figures(const RunSummary& run);

/// Each network of two inputs as a picture over their trained ranges.
std::vector<Figure> learned_surfaces(const Model& model);

}  // namespace odeon
