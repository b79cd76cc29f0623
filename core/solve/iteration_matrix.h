#pragma once

#include <optional>

#include "odeon/core/compile/sparse_matrix.h"
#include "odeon/core/compile/step.h"

namespace odeon {

/// What a stiff method knows of equations that are too many to eliminate densely, or are algebraic.
struct Sparsity {
  /// That of the Jacobian, with the diagonal in all rows that are not algebraic.
  std::shared_ptr<const SparsePattern> pattern;
  std::vector<int64_t> algebraic;
};

/// The matrix M - gamma h J of a Rosenbrock step. M is the identity, with zeros for algebraic rows.
class IterationMatrix {
 public:
  /// J is the derivative of `equations` along `state`. Without `sparsity`, it is dense.
  IterationMatrix(const Variable& state, const Tensor& equations, double gamma, const Tensor& h,
                  const Sparsity* sparsity);

  /// The k of (M - gamma h J) k = gamma (forcing + M coupling). `coupling` may be undefined.
  Tensor solve(const Tensor& forcing, const Tensor& coupling) const;

 private:
  void eliminate_densely(std::vector<Tensor> columns);
  Tensor eliminate(const Tensor& column, int64_t j) const;

  double gamma_;
  std::vector<Tensor> multipliers_;
  std::optional<SparseMatrix> sparse_;
  Tensor is_algebraic_;  ///< Undefined if no row is.
  Tensor inverse_h_;
};

}  // namespace odeon
