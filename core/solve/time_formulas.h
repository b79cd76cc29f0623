#pragma once

#include <memory>
#include <vector>

#include "odeon/core/compile/graph_function.h"
#include "odeon/core/solve/dynamics.h"

namespace odeon {

/// Some of the parts of an Ode that read nothing but time and constants, as tensor functions.
/// The signals of each function are one time or, for an interval, two.
struct TimeFormulas {
  /// Values that are constant between the times at which a formula jumps or bends, as
  /// `12 <= t < 13`, `t % 24` and `max(0, sin(t))` do.
  compile::GraphFunction levels;
  /// For an interval: 0 if no level can change in it.
  compile::GraphFunction may_switch;
  /// For an interval without switches: 0 if nothing in it is too quick for a few samples to show.
  compile::GraphFunction has_detail;
  /// For a short interval around a switch: its time's derivative along each fitted column.
  compile::GraphFunction shift;

  int64_t level_count;
  std::vector<int64_t> fixed_columns;  ///< The constants that they read.
  std::vector<int64_t> fitted_columns;
};

/// Up to two groups: the formulas that read no constant, which all trajectories share, and the
/// rest.
std::vector<TimeFormulas> find_time_formulas(const Dynamics& dynamics);

}  // namespace odeon
