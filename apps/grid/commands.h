#pragma once

#include "odeon/apps/commands.h"

/// The commands for PSS/E and MATPOWER cases. `options.input` is the case, and the settings come
/// from `options.assignments`.
namespace odeon::command {

/// Writes powerflow.csv.
void powerflow(const Options& options);

/// Writes cct.csv for the faults in a CSV file or, without one, for each end of every branch.
void screen(const Options& options, const std::filesystem::path& machines,
            const std::filesystem::path& faults = {});

}  // namespace odeon::command
