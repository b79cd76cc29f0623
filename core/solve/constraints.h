#pragma once

#include "odeon/core/compile/sparse_matrix.h"
#include "odeon/core/solve/moment.h"

namespace odeon {

/// The algebraic part of y' = f(t, y, z), 0 = g(t, y, z). Its index is 1: g_z can be inverted.
///
/// `equations` gives f and g together, in the order of the states.
class Constraints {
 public:
  /// Throws InputError if `jacobian`, the pattern of all equations, shows a higher index.
  Constraints(const Ode& ode, const SparsePattern& jacobian);

  /// The algebraic columns of states or of equations.
  Tensor part(const Tensor& all) const { return all.index_select(1, positions_); }
  Tensor with_part(const Tensor& all, const Tensor& part) const {
    return at::cat({all, part}, 1).index_select(1, merged_);
  }

  struct Linearised {
    Tensor equations;
    SparseMatrix slopes;  ///< g_z
  };
  /// Without `differentiable`, gradients do not pass through the slopes.
  Linearised linearise(const MomentFunction& equations, const Moment& at,
                       bool differentiable) const;

  /// y', and the z' that keeps g as it is.
  Tensor rate(const MomentFunction& equations, const Moment& at) const;
  /// The state after a Newton step from `solution`, a z that already fits. Its value stays, and it
  /// gains the first derivatives of the true solution.
  Tensor solved(const MomentFunction& equations, const Moment& at, const Tensor& solution) const;

 private:
  Tensor positions_;
  Tensor merged_;  ///< For each state, its place in `with_part`.
  std::shared_ptr<const SparsePattern> pattern_;
};

}  // namespace odeon
