#pragma once

#include <optional>
#include <string>
#include <vector>

#include "odeon/apps/stability/screening.h"

namespace odeon {

/// What one source, the solver or a surrogate, says.
struct StabilityAnswer {
  std::string source;
  std::optional<ClearingTime> clearing;
  Peaks map;  ///< The second axis varies fastest.
  /// For each value of the second axis, where along the first it first is not stable; NaN if
  /// nowhere.
  std::vector<double> boundary;
};

/// One fault's path. With several machines, of the one that leads against the one that lags.
struct Portrait {
  double duration;
  bool stable;
  Numbers times, angles, speeds;
};

/// The critical clearing time, the stability map and phase portraits of a problem with ranges.
struct StabilityStudy {
  /// The solver always answers. Without `solver.step`, its step is halved until the clearing time
  /// settles. A surrogate answers too, and then draws the portraits.
  StabilityStudy(const Problem& problem, const StabilityOptions& options,
                 const Surrogate* surrogate, const Execution& execution);

  double limit = 0;  ///< In radians.
  double step = 0;
  std::vector<std::string> axis_names;  ///< Two, or none if there is no map.
  std::vector<Numbers> axis_values;
  std::vector<StabilityAnswer> answers;  ///< The solver's comes first.
  std::vector<Portrait> portraits;
  /// For a bolted fault at one machine that rests before it; it leaves out damping.
  std::optional<double> equal_area;

  /// The share of the map on which the two answers agree.
  double agreement() const;
};

}  // namespace odeon
