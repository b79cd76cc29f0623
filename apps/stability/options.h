#pragma once

#include <optional>
#include <string>
#include <vector>

#include "odeon/core/compile/execution.h"
#include "odeon/core/options/setting.h"

namespace odeon {

/// The `stability:` block of a configuration.
struct StabilityOptions {
  std::string duration = "duration";  ///< The `range` parameter that is the length of the fault.
  std::vector<std::string> axes;  ///< The map's two ranges: by default the duration and the next.
  std::vector<int64_t> cells{256, 256};
  /// In degrees: 120 for one machine's angle, and 180 between any two of several.
  std::optional<double> limit;
  std::vector<double> portraits;  ///< Durations to draw: by default some around the critical one.
  std::string angle = "delta";    ///< The states.
  std::string speed = "omega";
  Precision precision = Precision::Float64;  ///< Of the solver's runs.
  Place place;

  double limit_for(bool is_one_machine) const { return limit.value_or(is_one_machine ? 120 : 180); }
};

void read_options(const Setting& block, StabilityOptions& options);
void validate(const StabilityOptions& options);

}  // namespace odeon
