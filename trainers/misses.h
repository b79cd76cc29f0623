#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

// The residuals of one variable in plain numbers, and what NoiseModel finds out from them.

namespace odeon {

/// With fewer residuals, noise cannot be told from a misfit or an outlier.
constexpr int64_t kFewestToJudge = 8;

/// One observation of a variable. They lie in order of column, episode and time.
struct Miss {
  int64_t position;  ///< In `[samples, columns]`.
  int64_t node;
  int64_t run;  ///< The same for neighbours in time.
  double observed;
  double predicted;
  double shape = 1;  ///< Proportional to the size of its noise.
  bool is_outlier = false;

  double raw() const { return predicted - observed; }
  double scaled() const { return raw() / shape; }
};
using Misses = std::vector<Miss>;

template <class Value>
double mean_over(const Misses& misses, Value value) {
  double sum = 0;
  for (const auto& miss : misses) sum += std::invoke(value, miss);
  return sum / static_cast<double>(misses.size());
}

template <class Value>
double rms_over(const Misses& misses, Value value) {
  return std::sqrt(mean_over(misses, [&](const Miss& miss) {
    const double own = std::invoke(value, miss);
    return own * own;
  }));
}

double median_of(std::vector<double> values);

/// The correlation of the scaled residuals that lie `lag` apart, and how many pairs there are.
std::pair<double, int64_t> correlation_at(const Misses& misses, size_t lag);

/// What the size of the noise depends on.
struct NoiseShape {
  /// If finite, the size follows sqrt(floor^2 + prediction^2).
  double floor = INFINITY;
  bool differs_by_node = false;
};
/// Gives the residuals their likeliest shape. A plain one wins unless it is clearly less likely.
/// `floors` are the choices, as shares of the predictions' size.
NoiseShape choose_shape(Misses& misses, const std::vector<double>& floors);

/// A Hampel filter on the scaled residuals. Tells whether it found any.
bool mark_outliers(Misses& misses);

}  // namespace odeon
