#pragma once

#include <nlohmann/json.hpp>

#include "odeon/apps/grid/clearing_table.h"
#include "odeon/apps/grid/modes.h"
#include "odeon/apps/report/page.h"
#include "odeon/apps/run_folder.h"

namespace odeon::grid {

/// What a study shows, and what it keeps in metrics.json.
struct Summary {
  Page page;
  nlohmann::ordered_json metrics = nlohmann::ordered_json::object();

  /// Writes metrics.json and the report.
  void write(const RunFolder& folder) const;
};

/// Starts with what was studied, and with the models that were left out of it.
Summary summary_of(const std::string& study, const Subject& subject, const std::string& stem);

/// Each also writes its table.
Summary summarise_power_flow(const Case& grid, const PowerFlow& flow, double seconds,
                             const RunFolder& folder);
void add_modes(const std::vector<Mode>& modes, const RunFolder& folder, Summary& summary);

/// How long the faults took that were run, without compiling.
struct ScreenEffort {
  double seconds = 0;
  int64_t faults = 0;
};

/// Ranks the faults, and runs the worst again to draw them.
void add_screening(Screen& screen, ClearingTable& table, const ScreenEffort& effort,
                   const Execution& execution, Summary& summary);

}  // namespace odeon::grid
