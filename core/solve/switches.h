#pragma once

#include <span>
#include <vector>

#include "odeon/core/compile/trace.h"
#include "odeon/core/system/system.h"

namespace odeon {

struct Switch {
  double time;
  std::vector<double> shift;  ///< Its derivative along each fitted column; empty if it has none.
};

/// Finds the times at which a system's formulas jump or bend for no other reason than time passing,
/// as `12 <= t < 13`, `t % 24` and `max(0, sin(t))` do. It reads the traced graph, so it serves
/// modules written in C++ too; in physics that cannot be traced it finds nothing.
class SwitchFinder {
 public:
  SwitchFinder(const System& system, const Networks& networks);

  /// The switches in (from, to), unsorted, given one episode's fixed and fitted columns.
  std::vector<Switch> find(double from, double to, const double* fixed, const double* fitted) const;

  /// Sets `values` to the fixed and fitted values that `find` would read.
  void relevant(const double* fixed, const double* fitted, std::vector<double>& values) const;
  bool depends_on_node() const { return !inputs_.empty(); }
  bool depends_on_fitted() const { return moving_; }

  /// Values that are constant between switches, as functions of the first signal, which is time.
  std::vector<compile::Id> levels() const;
  const compile::Graph& graph() const { return graph_; }

 private:
  struct Indicator {
    compile::Id level;
    bool is_monotonic;
    /// Derivatives of a smooth function that marks the switch: along time, then the fitted columns.
    std::vector<compile::Id> slopes;
  };

  void add_indicator(compile::Id id, int64_t fitted_columns);

  compile::Graph graph_;
  std::vector<Indicator> indicators_;
  std::vector<compile::Id> inputs_;
  bool moving_ = false;
};

}  // namespace odeon
