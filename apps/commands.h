#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "odeon/apps/own_parts.h"
#include "odeon/core/compile/execution.h"

/// The commands of `odeon`. Each prints its results, and throws InputError for bad input.
namespace odeon::command {

/// Data that a program held in memory, and has put in a scratch file. A run keeps its own copy.
struct GivenData {
  std::filesystem::path file;
  std::string time;  ///< The column for `data.time`, if the configuration leaves that open.
  std::string zone;  ///< The same for `time.zone`.
};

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
  /// The configuration itself, as YAML. `input` then only gives the run its name.
  std::optional<std::string> config_text;
  std::optional<GivenData> data;
  OwnParts own;
};

struct TrainingOptions {
  bool resume = false;
  std::filesystem::path from;       ///< A run whose model is the start.
  std::vector<std::string> freeze;  ///< `networks`, `parameters`, or names of either.
  std::function<bool()> interrupted;
};

/// Training was asked to stop, and has saved its state.
class Interrupted : public std::runtime_error {
 public:
  explicit Interrupted(const std::filesystem::path& saved_in)
      : std::runtime_error("stopped and saved; to go on, repeat the command with --resume --out " +
                           saved_in.string()),
        folder(saved_in) {}

  std::filesystem::path folder;
};

enum class ExportFormat : uint8_t { TorchScript, Python, C };

// Those that give a path give the folder that they wrote.
std::filesystem::path simulate(const Options& options);
std::filesystem::path train(const Options& options, const TrainingOptions& training = {});
/// `data`, if not empty, are files of new inputs, which need no observations.
std::filesystem::path predict(const Options& options,
                              const std::vector<std::filesystem::path>& data = {});
/// Makes a new run like `options.input`, of its models as a caller has changed them since.
std::filesystem::path save(const Options& options,
                           const std::vector<std::shared_ptr<Model>>& models);
void export_model(const Options& options, ExportFormat format = ExportFormat::TorchScript);
std::filesystem::path explain(const Options& options, int64_t degree,
                              const std::vector<std::string>& terms);
/// `surrogate`, if not empty, is a run that answers beside the solver.
void stability(const Options& options, const std::filesystem::path& surrogate = {});
/// Lists the modules, or describes one, or a plug-in's library.
void physics(const std::string& name);
/// Writes a plug-in's project, named like its folder.
void new_plugin(const std::filesystem::path& folder);
/// Describes the installation. Throws, saying what to do, if kernels cannot be built.
void doctor();

}  // namespace odeon::command
