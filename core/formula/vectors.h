#pragma once

#include <vector>

#include "odeon/core/tensor.h"

// The functions of formulas that move elements. Counts, indices and shifts are 0-d tensors. Each
// throws InputError for a size or an index that does not fit.
namespace odeon {

/// A 0-d constant as `[1, 1]`.
Tensor as_vector(const Tensor& value);

/// A negative index counts from the end.
Tensor vector_element(const Tensor& vector, const Tensor& index);
/// As in Python, with NaN for a part that is left out. The ends must lie within the vector.
Tensor vector_slice(const Tensor& vector, const Tensor& from, const Tensor& to, const Tensor& step);
/// Element i moves to i + shift, around the end.
Tensor vector_roll(const Tensor& vector, const Tensor& shift);
Tensor vector_differences(const Tensor& vector);
Tensor vector_concat(const std::vector<Tensor>& parts);
/// `count` even steps from `first` to `last`, both included.
Tensor vector_ramp(const Tensor& first, const Tensor& last, const Tensor& count);
/// The product of matrices or vectors. A vector has 0 rows.
Tensor vector_product(const Tensor& left, const Tensor& right, const Tensor& left_rows,
                      const Tensor& right_rows);

}  // namespace odeon
