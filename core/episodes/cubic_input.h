#pragma once

#include <span>
#include <vector>

#include "odeon/core/data/episodes.h"

namespace odeon {

/// A sample's pull on a spline at least halves with each knot, and usually falls to a quarter.
/// Those that are further away than this can be left out.
constexpr size_t kSplineReach = 40;

/// The slope at each sample of the spline of core/spline.h, which starts anew where a time repeats.
std::vector<double> broken_spline_slopes(const Series& series);

/// Fills in the column's slopes. Its spline starts anew at its jumps, and at those `breaks` at
/// which it has a sample, which is then there twice. They must ascend.
void fit_spline(Series& column, std::span<const double> breaks);

/// A spline from one sample to the next, as the straight inputs of CubicInput.
struct CubicPiece {
  /// After the last sample, it is constant.
  CubicPiece(const Series& series, std::span<const double> slopes, size_t sample);

  double chord(double time) const { return first_value + chord_slope * (time - from); }
  double bend(double time) const { return first_bend + bend_slope * (time - from); }
  double value(double time) const { return chord(time) + (time - from) * (to - time) * bend(time); }
  double slope(double time) const {
    return chord_slope + ((to - time) - (time - from)) * bend(time) +
           (time - from) * (to - time) * bend_slope;
  }

  double from;
  double to;
  double first_value;
  double chord_slope = 0;
  double first_bend = 0;
  double bend_slope = 0;
};

}  // namespace odeon
