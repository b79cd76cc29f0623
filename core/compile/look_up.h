#pragma once

#include <span>

#include "odeon/core/tensor.h"

// Look-ups in a list of constants, element by element. They compile, and have no gradients.

namespace odeon {

/// How many entries of the ascending `list` are at most `x`.
Tensor locate(std::span<const double> list, const Tensor& x);

/// `list[position]`, where the positions are whole numbers within the list.
Tensor entry_of(std::span<const double> list, const Tensor& position);

}  // namespace odeon
