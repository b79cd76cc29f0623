#pragma once

#include <string>

#include "odeon/apps/config.h"
#include "odeon/apps/run_folder.h"

namespace odeon {

/// The text of report.html. Of many nodes, episodes or columns it draws a few, and says so.
std::string make_report(const RunSummary& run, const ReportOptions& options);

}  // namespace odeon
