#include "odeon/trainers/uncertainty.h"

#include <algorithm>

namespace odeon {
namespace {
double tune2(const char* name, double value) {
  const char* v = std::getenv(name);
  return v ? std::atof(v) : value;
}
}  // namespace

DampedSystem::DampedSystem(const Tensor& matrix, double damping) {
  const auto damped = matrix.clone();
  damped.diagonal() += damping;
  // The transpose is the same matrix, in the order that LAPACK wants.
  const auto [factor, failed] = at::linalg_cholesky_ex(damped.t());
  if (failed.item<int>() == 0) factor_ = factor;
}

Tensor DampedSystem::solve(const Tensor& b) const {
  const auto half = at::linalg_solve_triangular(factor_, b.unsqueeze(1), false);
  return at::linalg_solve_triangular(factor_.t(), half, true).squeeze(1);
}

double noise_decay(const NormalEquations& equations, const Tensor& weights) {
  if (weights.numel() == 0) return 0;
  const auto count = static_cast<double>(equations.residuals);
  const double most = tune2("PR", 1) * equations.loss / count;
  const DampedSystem system(equations.matrix, most);
  if (!system.is_positive_definite()) return most;
  const auto move = system.solve(equations.gradient);
  const double left = equations.loss - move.dot(equations.gradient + most * move).item<double>();
  return tune2("PR", 1) * std::max(left, 0.0) / count;
}

std::vector<double> standard_errors(const NormalEquations& equations, const Tensor& weights) {
  const auto first = weights.numel();
  const double decay = noise_decay(equations, weights);
  const auto matrix = equations.matrix.clone();
  matrix.diagonal().narrow(0, 0, first) += decay;
  const auto sizes = matrix.diagonal().sqrt().clamp_min(1e-150);
  const auto [values, vectors] = at::linalg_eigh(matrix / sizes.outer(sizes));
  // After scaling, an eigenvalue this small is rounding: the data say nothing along its vector.
  const auto blind = values < 1e-11;
  const auto shares = vectors.square();
  const auto variances = at::mv(shares, at::where(blind, 0, values.reciprocal())) / sizes.square();
  const double used =
      (~blind).sum().item<double>() - decay * variances.narrow(0, 0, first).sum().item<double>();
  const double freedom = static_cast<double>(equations.residuals) - used;
  const auto errors = (variances * (freedom > 0.5 ? equations.loss / freedom : INFINITY)).sqrt();
  return to_vector(
      at::where(at::mv(shares, blind.to(at::kDouble)) > 1e-6, INFINITY, errors).slice(0, first));
}

}  // namespace odeon
