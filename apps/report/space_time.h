#pragma once

#include <span>
#include <vector>

#include "odeon/apps/report/page.h"
#include "odeon/core/tensor.h"

namespace odeon {

/// A vector's course as colours, with time along x and its elements along y. `values` is
/// `[times, elements]`, and both axes ascend. Long axes are thinned evenly, and values rounded, so
/// that the picture's size in the page is bounded.
Field space_time(std::span<const double> times, const std::vector<int64_t>& elements,
                 const Tensor& values);

}  // namespace odeon
