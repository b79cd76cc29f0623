#pragma once

#include <string>
#include <vector>

#include "odeon/apps/run_folder.h"
#include "odeon/apps/stability/study.h"

namespace odeon {

/// Writes a study's tables, metrics and report, and gives the rows of its summary.
std::vector<std::pair<std::string, std::string>> write_stability(const StabilityStudy& study,
                                                                 const std::string& title,
                                                                 const RunFolder& folder,
                                                                 const Execution& execution);

}  // namespace odeon
