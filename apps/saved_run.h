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

/// A trained run, read back from its folder.
struct SavedRun {
  /// `assignments` change its configuration, as for `--set`. `data`, if not empty, are files of
  /// inputs in place of those it was trained on, as for `--data`.
  explicit SavedRun(const std::filesystem::path& path,
                    const std::vector<std::string>& assignments = {},
                    const Execution& execution = {},
                    const std::vector<std::filesystem::path>& data = {});

  RunFolder folder;
  Config config;
  Problem problem;
  Models models;
  ErrorBand band;
};

}  // namespace odeon
