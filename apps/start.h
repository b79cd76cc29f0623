#pragma once

#include "odeon/apps/commands.h"
#include "odeon/apps/run_folder.h"

/// What every command does first.
namespace odeon::command {

/// Applies the options for the device and the threads.
Execution set_up(const Options& options);

/// What a run of this file or folder is named after.
std::string stem_of(const std::filesystem::path& input);

/// Makes the folder for a new run, and writes its configuration.
RunFolder start_run(const Options& options, const std::string& stem, const Setting& config);

}  // namespace odeon::command
