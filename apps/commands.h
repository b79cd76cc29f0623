#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "odeon/core/compile/execution.h"

/// The commands of `odeon`. Each prints its results, and throws InputError for bad input.
namespace odeon::command {

struct Options {
  std::filesystem::path input;  ///< A configuration, or a run folder.
  std::filesystem::path out;    ///< A new numbered folder under `runs/` by default.
  bool overwrite = false;
  std::vector<std::string> assignments;
  std::string device = "auto";
  int threads = 0;  ///< 0 leaves LibTorch's choice.
  Backend backend = Backend::Auto;
  Team team;             ///< Of `train`. Only its leader writes.
  int machine_rank = 0;  ///< Among the processes on this machine, which each take a GPU.
  int core_share = 0;    ///< If other processes may use the same cores: how many are its own.
};

struct TrainingOptions {
  bool resume = false;
  std::filesystem::path from;       ///< A run whose model is the start.
  std::vector<std::string> freeze;  ///< `networks`, `parameters`, or names of either.
  std::function<bool()> interrupted;
};

enum class ExportFormat : uint8_t { TorchScript, Python, C };

void simulate(const Options& options);
void train(const Options& options, const TrainingOptions& training = {});
/// `data`, if not empty, are files of new inputs, which need no observations.
void predict(const Options& options, const std::vector<std::filesystem::path>& data = {});
void export_model(const Options& options, ExportFormat format = ExportFormat::TorchScript);
void explain(const Options& options, int64_t degree, const std::vector<std::string>& terms);
/// `surrogate`, if not empty, is a run that answers beside the solver.
void stability(const Options& options, const std::filesystem::path& surrogate = {});
/// Lists the modules, or describes one, or a plug-in's library.
void physics(const std::string& name);
/// Writes a plug-in's project, named like its folder.
void new_plugin(const std::filesystem::path& folder);
/// Describes the installation. Throws, saying what to do, if kernels cannot be built.
void doctor();

}  // namespace odeon::command
