#pragma once

#include "odeon/core/data/observations.h"
#include "odeon/models/archive.h"

namespace odeon {

/// How far 95 % of a model's errors reach, by the time since the start of an episode.
struct ErrorBand {
  /// From the misses on validation episodes, or on all that training saw if those are few. Empty if
  /// there are too few episodes to tell.
  static ErrorBand calibrate(const Observations& observations, const Tensor& misses);

  static ErrorBand from_archive(const Archive& archive);
  Archive to_archive() const;

  bool empty() const { return variables.empty(); }

  /// The sizes of the misses of all observations, on the scale of the widths.
  Tensor sizes_of(const Observations& observations, const Tensor& misses) const;
  /// The lower and the upper edge around `centres`, which are `[times, variables]`.
  std::pair<Tensor, Tensor> edges(const Timeline& timeline, const Tensor& centres) const;

  /// `[times, variables]`; NaN further from the start than any error was measured.
  Tensor half_widths(const Timeline& timeline) const;

  std::vector<std::string> variables;
  double horizon = 0;
  Tensor widths;  ///< `[knots, variables]`, evenly spaced from the start to the horizon.
  /// `[variables]`: true where the widths are those of the logarithm, and so a factor.
  Tensor logged;
};

}  // namespace odeon
