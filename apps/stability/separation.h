#pragma once

#include "odeon/core/tensor.h"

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

/// Unlike a maximum, this keeps the peak when a run turns into NaN.
inline Tensor raised(const Tensor& peak, const Tensor& reached) {
  return at::where(reached > peak, reached, peak);
}

}  // namespace odeon
