#pragma once

#include <cstdint>
#include <vector>

#include "odeon/core/compile/sparse_pattern.h"

namespace odeon::c_export {

/// A sparse matrix as a band, whose factors fit in a size that is known in advance, whatever the
/// pivots. Rows and columns take the order of Cuthill and McKee (1969).
struct Band {
  /// Throws Unsupported if the factors would be too large for a program without allocation.
  explicit Band(const SparsePattern& pattern);

  /// The rows, each from `reach` before the diagonal to twice that after it, and then the pivots.
  int64_t storage() const { return std::ssize(order) * (3 * int64_t{reach} + 2); }

  std::vector<int> order;   ///< For each row of the band, that of the matrix.
  std::vector<int> places;  ///< For each entry of the pattern, its place in the storage.
  int reach = 0;            ///< How far from the diagonal the entries lie.
};

}  // namespace odeon::c_export
