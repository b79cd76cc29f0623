#pragma once

#include "odeon/core/solve/stepper.h"

namespace odeon {

/// The largest difference between the angles of each row, `[batch, 1]`, or the size of a lone one.
inline Tensor separation(const Tensor& angles) {
  const auto each = angles.split(1, 1);
  auto lowest = each[0];
  auto highest = each[0];
  for (const auto& angle : std::span(each).subspan(1)) {
    lowest = at::minimum(lowest, angle);
    highest = at::maximum(highest, angle);
  }
  return each.size() == 1 ? each[0].abs() : highest - lowest;
}

/// The largest separation between two fractions of a step: the top of the parabola through the
/// start, the middle and the end of that part. `h` is any `[batch, 1]`.
inline Tensor peak_within(const HermiteCubic<Tensor>& angles, const Tensor& h, double from = 0,
                          double to = 1) {
  const auto at_fraction = [&](double s) {
    return separation(s == 0 ? angles.begin : (s == 1 ? angles.end : angles(at::full_like(h, s))));
  };
  const auto begin = at_fraction(from);
  const auto middle = at_fraction((from + to) / 2);
  const auto end = at_fraction(to);
  const auto bend = 2 * middle - begin - end;
  return at::where((end - begin).abs() < 2 * bend, middle + (end - begin).square() / (8 * bend),
                   at::maximum(begin, end));
}

/// Unlike a maximum, this keeps the peak when a run turns into NaN.
inline Tensor raised(const Tensor& peak, const Tensor& reached) {
  return at::where(reached > peak, reached, peak);
}

}  // namespace odeon
