#pragma once

#include "odeon/apps/grid/fault_screen.h"
#include "odeon/apps/report/page.h"
#include "odeon/apps/run_folder.h"

/// Each writes its table, metrics.json and the report, and gives the report's page.
namespace odeon::grid {

Page write_power_flow(const Case& grid, const PowerFlow& flow, double seconds,
                      const RunFolder& folder);

/// Ranks the faults, and runs the worst again to draw them. `seconds` leaves out compiling.
Page write_screening(FaultScreen& screen, std::vector<Clearing> clearings, double seconds,
                     const Execution& execution, const RunFolder& folder);

}  // namespace odeon::grid
