#include "odeon/trainers/uncertainty.h"

#include <algorithm>

namespace odeon {
namespace {

/// The square of how far a weight is expected to move.
constexpr double kWeightVariance = 0.1;
constexpr double kMostRedundancy = 100;

/// How many neighbouring residuals say no more than one, judged by their correlation.
double redundancy(const Tensor& terms) {
  const auto correlation =
      ((terms.slice(0, 1) * terms.slice(0, 0, -1)).sum() / terms.square().sum()).item<double>();
  return correlation > 0 ? std::min((1 + correlation) / (1 - correlation), kMostRedundancy) : 1;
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

double noise_decay(const NormalEquations& equations, int64_t weights) {
  if (weights == 0) return 0;
  const double per_loss =
      redundancy(equations.terms) / (kWeightVariance * static_cast<double>(equations.residuals));
  const double most = per_loss * equations.loss;
  const DampedSystem system(equations.matrix, most);
  if (!system.is_positive_definite()) return most;
  const auto move = system.solve(equations.gradient);
  const double left = equations.loss - move.dot(equations.gradient + most * move).item<double>();
  return per_loss * std::max(left, 0.0);
}

std::vector<double> standard_errors(const NormalEquations& equations, int64_t weights) {
  const double decay = noise_decay(equations, weights);
  const auto matrix = equations.matrix.clone();
  matrix.diagonal().narrow(0, 0, weights) += decay;
  const auto sizes = matrix.diagonal().sqrt().clamp_min(1e-150);
  const auto [values, vectors] = at::linalg_eigh(matrix / sizes.outer(sizes));
  // After scaling, an eigenvalue this small is rounding: the data say nothing along its vector.
  const auto blind = values < 1e-11;
  const auto shares = vectors.square();
  const auto variances = at::mv(shares, at::where(blind, 0, values.reciprocal())) / sizes.square();
  const double used =
      (~blind).sum().item<double>() - decay * variances.narrow(0, 0, weights).sum().item<double>();
  const double freedom = static_cast<double>(equations.residuals) - used;
  const auto errors = (variances * (freedom > 0.5 ? equations.loss / freedom : INFINITY)).sqrt();
  return to_vector(
      at::where(at::mv(shares, blind.to(at::kDouble)) > 1e-6, INFINITY, errors).slice(0, weights));
}

}  // namespace odeon
