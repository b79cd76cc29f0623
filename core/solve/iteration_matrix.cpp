#include "odeon/core/solve/iteration_matrix.h"

namespace odeon {

IterationMatrix::IterationMatrix(const Variable& state, const Tensor& equations, double gamma,
                                 const Tensor& h, const Sparsity* sparsity)
    : gamma_(gamma) {
  const auto count = equations.size(1);
  if (sparsity == nullptr) {
    std::vector<Tensor> columns;
    for (const auto& unit : at::eye(count, at::kDouble).unbind())
      columns.push_back(unit - gamma * h * state.derivative(equations, unit.expand_as(equations)));
    eliminate_densely(std::move(columns));
    return;
  }
  const auto& pattern = *sparsity->pattern;
  const auto rows = to_indices_of(pattern.rows());
  const auto diagonal = (rows == to_indices_of(pattern.columns())).to(at::kDouble);
  const auto jacobian = state.jacobian(equations, pattern);
  auto entries = diagonal - (gamma * h) * jacobian;
  if (!sparsity->algebraic.empty()) {
    // Algebraic rows are divided by gamma h, so that a step without length has a matrix too.
    is_algebraic_ =
        at::zeros({count}, at::kBool).index_fill(0, to_indices(sparsity->algebraic), true);
    entries = at::where(is_algebraic_.index_select(0, rows), -jacobian, entries);
    inverse_h_ = (h > 0) / at::where(h > 0, h, 1);
  }
  sparse_.emplace(sparsity->pattern, entries);
}

Tensor IterationMatrix::solve(const Tensor& forcing, const Tensor& coupling) const {
  auto b = gamma_ * (coupling.defined() ? forcing + coupling : forcing);
  if (is_algebraic_.defined()) b = at::where(is_algebraic_, forcing * inverse_h_, b);
  if (sparse_) return sparse_->solve(b);
  for (int64_t j = 0; j < std::ssize(multipliers_); ++j) b = eliminate(b, j);
  return b;
}

/// Gauss-Jordan elimination, so that trajectories can run side by side. It needs no pivoting: the
/// matrix tends to the identity as the step shrinks, and a poor solve fails the step.
void IterationMatrix::eliminate_densely(std::vector<Tensor> columns) {
  const auto count = std::ssize(columns);
  for (int64_t j = 0; j < count; ++j) {
    const auto pivot = columns[j].narrow(1, j, 1);
    multipliers_.push_back(
        at::cat({columns[j].slice(1, 0, j), -at::ones_like(pivot), columns[j].slice(1, j + 1)}, 1) /
        pivot);
    for (int64_t later = j + 1; later < count; ++later)
      columns[later] = eliminate(columns[later], j);
  }
}

Tensor IterationMatrix::eliminate(const Tensor& column, int64_t j) const {
  const auto element = column.narrow(1, j, 1);
  return at::cat({column.slice(1, 0, j), at::zeros_like(element), column.slice(1, j + 1)}, 1) -
         multipliers_[j] * element;
}

}  // namespace odeon
