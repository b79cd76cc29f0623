#pragma once

#include <memory>
#include <span>

#include "odeon/core/compile/sparse_pattern.h"

namespace odeon {

/// Factors with partial pivoting, for a matrix whose sparse factors would be nearly full. Blocked
/// dense elimination is several times as fast there.
class DenseLu {
 public:
  DenseLu(const SparsePattern& pattern, std::span<const double> entries);
  DenseLu(const DenseLu&) = delete;
  DenseLu& operator=(const DenseLu&) = delete;
  ~DenseLu();

  /// Replaces the right side `x` by the solution.
  void solve(double* x, bool transposed) const;

 private:
  struct Factors;
  std::unique_ptr<Factors> factors_;
};

}  // namespace odeon
