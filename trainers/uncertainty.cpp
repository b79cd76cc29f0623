#include "odeon/trainers/uncertainty.h"

#include <algorithm>

namespace odeon {
namespace {

/// The square of how far a weight is expected to move.
constexpr double kWeightVariance = 0.1;

/// The loss that noise alone would give, judged by second differences, which a smooth miss leaves
/// small.
double roughness(const Tensor& terms) {
  return terms.size(0) < 8 ? INFINITY : terms.diff(2, 0).square().sum().item<double>() / 6;
}

/// How many neighbouring residuals count as one: the integrated autocorrelation time, summed until
/// the correlation is lost in its own noise. Errors of real models persist for hours.
double persistence(const Tensor& terms) {
  const auto count = terms.size(0);
  const auto spectrum = at::fft_rfft(terms, 2 * count, 0).abs().square().sum(1);
  const auto products = to_vector(at::fft_irfft(spectrum, 2 * count).narrow(0, 0, count));
  double time = 1;
  for (int64_t lag = 1;
       lag < count &&
       products[lag] > 2 * products[0] * std::sqrt(time / static_cast<double>(terms.numel()));
       ++lag)
    time += 2 * products[lag] / products[0];
  return time;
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

double noise_decay(const NormalEquations& equations) {
  return std::min(roughness(equations.terms), equations.loss) /
         (kWeightVariance * static_cast<double>(equations.residuals));
}

std::vector<double> standard_errors(const NormalEquations& equations, int64_t weights) {
  const double decay = noise_decay(equations);
  const auto matrix = equations.matrix.cpu().clone();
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
  const auto errors = (variances * persistence(equations.terms.cpu()) * equations.unevenness *
                       (freedom > 0.5 ? equations.loss / freedom : INFINITY))
                          .sqrt();
  return to_vector(
      at::where(at::mv(shares, blind.to(at::kDouble)) > 1e-6, INFINITY, errors).slice(0, weights));
}

}  // namespace odeon
