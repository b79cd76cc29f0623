#pragma once

#include <string>
#include <vector>

#include "odeon/apps/config.h"
#include "odeon/apps/run_folder.h"

namespace odeon {

/// The untrained models that a configuration describes: one, or the members of an ensemble.
/// `domain` is the system that a surrogate is trained on, if not the problem's own.
Models make_models(const Problem& problem, const TrainOptions& options,
                   const std::shared_ptr<const System>& domain = nullptr);

/// Under this name a checkpoint holds one member's `model` and its `training` state.
std::string member_name(size_t member, std::string_view part);

/// What a checkpoint keeps under `origin`: where the folder is, and the fingerprint and the outline
/// of any data files. `problem` has not been trained on yet.
Archive origin_of(const RunFolder& folder, const Config& config, const Problem& problem);

/// What a saved run's data are wanted for, which settles what happens if they have changed.
enum class DataUse : uint8_t {
  Forecast,  ///< Data that have only grown give a warning, and other changes an error.
  Refit,     ///< Any change is an error.
  None,      ///< If they are changed or gone, the checkpoint's outline stands in, with a warning.
};

/// A trained run, read back from its folder.
struct SavedRun {
  /// `assignments` change its configuration, as for `--set`. `data`, if not empty, are files of
  /// inputs in place of those it was trained on, as for `--data`. Files that either names are taken
  /// as they are.
  explicit SavedRun(const std::filesystem::path& path,
                    const std::vector<std::string>& assignments = {},
                    const Execution& execution = {},
                    const std::vector<std::filesystem::path>& data = {},
                    DataUse use = DataUse::Forecast, const OwnParts& own = {});

  RunFolder folder;
  Archive checkpoint;
  Problem problem;  ///< Filled in as `config` is read, so it comes first.
  Config config;
  Models models;
  ErrorBand band;
  bool has_other_data;  ///< Files were named in place of those that it was trained on.
};

}  // namespace odeon
