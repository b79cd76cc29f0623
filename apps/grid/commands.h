#pragma once

#include "odeon/apps/commands.h"

/// The commands for PSS/E and MATPOWER cases. `options.input` is the case, and the settings come
/// from `options.assignments`. Without `machines`, it is a configuration or a trained run.
namespace odeon::command {

/// Writes powerflow.csv.
void powerflow(const Options& options);

/// Writes cct.csv for the faults in a CSV file. Without one, it takes those that a configuration
/// lists, or else each end of every branch.
void screen(const Options& options, const std::filesystem::path& machines,
            const std::filesystem::path& faults = {}, bool resume = false);

/// Writes modes.csv.
void modes(const Options& options, const std::filesystem::path& machines);

}  // namespace odeon::command
