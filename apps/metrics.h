#pragma once

#include <string>

#include "odeon/apps/run_summary.h"
#include "odeon/trainers/explain.h"

namespace odeon {

/// The text of metrics.json, whose keys docs/runs.md lists.
std::string metrics_json(const RunSummary& run);

/// The text of explain.json.
std::string explanation_json(const Explanation& explained);

}  // namespace odeon
