#pragma once

#include <memory>

#include "odeon/core/compile/sparse_pattern.h"
#include "odeon/core/tensor.h"

namespace odeon {

/// A matrix for each row of a batch, for tensor code that runs eagerly or is traced as arrays.
class SparseMatrix {
 public:
  /// `entries` is `[batch, entries of the pattern]`.
  SparseMatrix(std::shared_ptr<const SparsePattern> pattern, Tensor entries);

  /// The x of A x = b, both `[batch, size]`; NaN if A is singular. It can be differentiated along A
  /// and b, any number of times.
  Tensor solve(const Tensor& b) const;

  struct Factors;

 private:
  std::shared_ptr<Factors> factors_;
  Tensor entries_;
};

inline Tensor to_indices_of(std::span<const int> positions) {
  return to_indices({positions.begin(), positions.end()});
}

}  // namespace odeon
