#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "odeon/apps/own_parts.h"
#include "odeon/apps/stability/options.h"
#include "odeon/core/problem.h"
#include "odeon/trainers/train_options.h"

namespace odeon {

struct ReportOptions {
  std::vector<double> zoom;  ///< Two times, between which the inputs are drawn a second time.
};

/// A whole configuration file.
struct Config {
  /// Throws InputError for any key that nothing reads, and unless `parts` are those it names.
  explicit Config(Setting setting, OwnParts parts = {});
  /// `assignments` are `key.path=value`, as for `--set`.
  static Config load(const std::filesystem::path& file,
                     const std::vector<std::string>& assignments = {});

  /// Builds the problem, and notes in `source` the time origin that it chose.
  Problem make_problem(const Execution& execution) const;

  Setting source;
  OwnParts own;
  ProblemOptions problem;
  TrainOptions train;
  ReportOptions report;
  StabilityOptions stability;
};

}  // namespace odeon
