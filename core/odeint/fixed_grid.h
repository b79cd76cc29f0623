#pragma once

#include "odeon/core/odeint/odeint.h"

namespace odeon::odeint {

/// The steps of a fixed method, which torchdiffeq chooses without regard to the results.
class FixedGrid {
 public:
  FixedGrid(const Tensor& times, const Options& options);

  /// Where steps begin and end, in the type of the times.
  const Tensor& nodes() const { return nodes_; }
  /// The nodes that the results need, ascending.
  const std::vector<int64_t>& needed() const { return needed_; }

  /// The results, from `[needed, rows, columns]`. Only cubic interpolation reads `rates`, which are
  /// laid out like the states.
  Tensor interpolate(const Tensor& states, const Tensor& rates) const;

 private:
  Tensor times_;
  Tensor nodes_;
  bool is_cubic_;
  std::vector<int64_t> needed_;
  std::vector<int64_t> before_;  ///< For each time, the node before it, counted among the needed.
};

}  // namespace odeon::odeint
