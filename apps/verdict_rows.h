#pragma once

#include <string>
#include <utility>
#include <vector>

#include "odeon/apps/run_summary.h"

namespace odeon {

/// The verdict in plain words, as rows of a label and a text; none if the run has no verdict.
std::vector<std::pair<std::string, std::string>> verdict_rows(const RunSummary& run);

/// A date if the data have dates, and otherwise such as "t = 2.5".
std::string time_text(const Problem& problem, double time);

}  // namespace odeon
