#pragma once

#include "odeon/apps/commands.h"
#include "odeon/apps/config.h"
#include "odeon/apps/run_folder.h"
#include "odeon/apps/saved_run.h"

/// What every command does first.
namespace odeon::command {

/// Applies the options for the device and the threads.
Execution set_up(const Options& options);

/// The configuration of `input` or `config_text`, with all that the other options add to it.
Config load_config(const Options& options);

/// `options`, with which a new run gets a copy of the data that `run` keeps in its folder, if any.
Options keeping_data_of(const SavedRun& run, Options options);

/// What a run of this file or folder is named after.
std::string stem_of(const std::filesystem::path& input);

/// Makes and claims the folder for a new run, and writes its configuration.
RunFolder start_run(const Options& options, const std::string& stem, const Setting& config);

/// Claims the folder of the run that a command adds to, or `--out` in its place.
RunFolder folder_for_addition(const Options& options);

/// Claims the folder that `--resume` goes on in. A run that was killed before it saved starts
/// again. Throws InputError if the configuration or the data are not those that it began with.
RunFolder resume_run(const Options& options, const Config& config, const Problem& problem);

}  // namespace odeon::command
