#pragma once

#include "odeon/apps/report/page.h"
#include "odeon/apps/run_folder.h"

namespace odeon {

/// Held-out errors by node, fitted values with their intervals, and outliers. Long tables are cut.
std::vector<Table> finding_tables(const RunSummary& run);

/// Each long fitted vector against its elements, with its 95 % interval.
std::vector<Figure> fitted_vectors(const RunSummary& run);

/// Each learned term of few inputs against each of them, over the range that it was trained on.
std::vector<Figure> learned_curves(const Model& model);

}  // namespace odeon
