#pragma once

#include "odeon/apps/stability/clearing_search.h"

namespace odeon::grid {

struct Swings {
  std::vector<double> times;
  Tensor angles;                   ///< `[times, machines]`, in radians.
  std::vector<double> clearances;  ///< When the fault ends, if that is known.
};

/// Some disturbances, each with a critical clearing time.
class Screen {
 public:
  Screen() = default;
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  virtual ~Screen() = default;

  virtual Clearing clearing_time(size_t disturbance) = 0;
  virtual Swings swings(size_t disturbance, double duration) = 0;

  struct Entry {
    std::string cells;  ///< Of cct.csv, under `header`.
    std::string label;
  };
  std::string header;
  std::vector<Entry> entries;  ///< For each disturbance.
  std::vector<std::string> machines;
  std::vector<double> inertia;  ///< 0 for an infinite bus.
  SearchOptions search;
  double end = 0;  ///< Runs are judged up to this time.
};

/// The longest step that RK4 can take beside a mode of this rate, with a margin, or at most `step`.
/// Throws InputError if a run of `span` would take too many.
double stable_step(double step, double fastest_rate, double span, const SearchOptions& options);

}  // namespace odeon::grid
