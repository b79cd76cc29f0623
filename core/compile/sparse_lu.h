#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "odeon/core/compile/dense_lu.h"

namespace odeon {

/// Solves with one matrix after another of one pattern, by KLU (Davis and Palamadai Natarajan, ACM
/// Transactions on Mathematical Software 37, 2010). A matrix is factored when it first comes, with
/// the pivots of the one before for as long as they are good. One that would fill up is a DenseLu.
class SparseLu {
 public:
  explicit SparseLu(std::shared_ptr<const SparsePattern> pattern);
  SparseLu(const SparseLu&) = delete;
  SparseLu& operator=(const SparseLu&) = delete;
  ~SparseLu();

  /// Replaces the right side `x` by the solution, which is NaN if the matrix is singular.
  void solve(const double* entries, double* x, bool transposed);
  /// The rank that the pattern allows.
  int structural_rank() const;
  /// Estimates, from the pattern: the entries of both factors, and the operations to find them.
  double factor_entries() const;
  double factor_operations() const;
  /// Makes the results that follow independent of the matrices so far.
  void forget();

 private:
  struct Library;
  void factor();
  bool fills_up() const;

  std::shared_ptr<const SparsePattern> pattern_;
  std::unique_ptr<Library> klu_;
  std::optional<DenseLu> dense_;
  std::vector<double> entries_;  ///< Of the latest matrix.
  double first_growth_ = 0;      ///< When its pivots were chosen.
};

}  // namespace odeon
