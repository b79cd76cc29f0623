#pragma once

#include "odeon/core/solve/constraints.h"

// Tests of whether two solutions of algebraic equations lie on one branch. Each gives `[batch, 1]`.

namespace odeon {

/// A solution, with the equations that it solves.
struct Root {
  MomentFunction equations;
  Moment at;
};

/// Whether the equations are infinite where the variables that have changed their sign since
/// `before` are zero.
Tensor passes_a_pole(const Constraints& constraints, const Tensor& before, const Root& after);

/// Compares the slopes at two roots, which are alike if those are close and on one branch.
class BranchTest {
 public:
  BranchTest(const Constraints& constraints, const Root& begin, Root end);

  /// Where a solution turns sharply at zero, as a concentration does in a titration, another may go
  /// straight on, so that a step's error does not show the change.
  Tensor changes_over_at_zero() const;
  /// Whether the slopes along the whole move differ by more than half.
  Tensor bends_much() const;

 private:
  /// `direction` through the slopes at the end, and back through those at the beginning.
  Tensor echo(const Tensor& direction) const;

  const Constraints& constraints_;
  Root end_;
  Tensor before_, after_;
  SparseMatrix slopes_;
};

}  // namespace odeon
