#include "odeon/trainers/uncertainty.h"

#include <algorithm>

#include "odeon/trainers/gradient_covariance.h"

namespace odeon {
namespace {

/// The square of how far a weight is expected to move.
constexpr double kWeightVariance = 0.1;

/// The loss that noise alone would give, judged by second differences, which a smooth miss leaves
/// small.
double roughness(const Tensor& terms) {
  return terms.size(0) < 8 ? INFINITY : terms.diff(2, 0).square().sum().item<double>() / 6;
}

/// Of symmetric matrices whose diagonal is at most 1.
struct PseudoInverse {
  explicit PseudoInverse(const Tensor& matrices) {
    const auto [values, vectors] = at::linalg_eigh(matrices);
    // An eigenvalue this small is rounding: the data say nothing along its vector.
    const auto is_blind = (values < 1e-11).unsqueeze(-2);
    inverse = at::matmul(vectors * at::where(is_blind, 0, values.reciprocal().unsqueeze(-2)),
                         vectors.mT());
    blind = vectors * is_blind;
  }

  Tensor inverse;
  Tensor blind;  ///< Its columns are those vectors, or zero.
};

/// The inverse of a BlockMatrix, by way of its Schur complement.
class BlockInverse {
 public:
  explicit BlockInverse(const BlockMatrix& matrix)
      : layout_(matrix.layout),
        own_(matrix.own),
        follows_(at::bmm(own_.inverse, matrix.coupling)),
        shared_(matrix.shared - summed_product(matrix.coupling, follows_)) {}

  /// `[variables]`: whether each has a share in a direction that the matrix does not see.
  Tensor is_blind() const {
    const auto own =
        own_.blind.square().sum(2) + at::matmul(follows_, shared_.blind).square().sum(2);
    return layout_->join(shared_.blind.square().sum(1), own) > 1e-6;
  }

  /// The trace of inverse * middle.
  double trace_with(const BlockMatrix& middle) const {
    return ((own_.inverse * middle.own).sum() + (shared_.inverse * reduced(middle)).sum())
        .item<double>();
  }

  /// The diagonal of inverse * middle * inverse.
  Tensor sandwich(const BlockMatrix& middle) const {
    const auto shared = shared_.inverse.mm(reduced(middle)).mm(shared_.inverse);
    const auto alone = (at::bmm(own_.inverse, middle.own) * own_.inverse).sum(2);
    const auto crossed = at::matmul(at::bmm(own_.inverse, unexplained(middle)), shared_.inverse);
    const auto through_shared = ((at::matmul(follows_, shared) - 2 * crossed) * follows_).sum(2);
    return layout_->join(shared.diagonal(), alone + through_shared).clamp_min(0);
  }

 private:
  /// The sum over the blocks of a' b.
  static Tensor summed_product(const Tensor& a, const Tensor& b) {
    return a.flatten(0, 1).t().mm(b.flatten(0, 1));
  }
  Tensor unexplained(const BlockMatrix& middle) const {
    return middle.coupling - at::bmm(middle.own, follows_);
  }
  /// `middle` for the shared variables, when those of the blocks follow them.
  Tensor reduced(const BlockMatrix& middle) const {
    return middle.shared - summed_product(follows_, unexplained(middle)) -
           summed_product(middle.coupling, follows_);
  }

  std::shared_ptr<const BlockLayout> layout_;
  PseudoInverse own_;
  Tensor follows_;  ///< Minus the change of a block's variables along each shared one.
  PseudoInverse shared_;
};

/// `absorbed` is the share of the noise's variance that the fit has taken up. That is its slowest
/// part, so the differences between neighbours are as they were.
std::vector<Correlation> correlations_of(const NoiseModel& noise, double absorbed) {
  constexpr double kSignificant = 1.5;
  std::vector<Correlation> correlations(noise.sizes.size(1));
  for (const auto& variable : noise.variables) {
    if (!(variable.significance > kSignificant)) continue;
    const double seen = variable.fit.correlation;
    const double neighbours = 1 - (1 - seen) * (1 - absorbed);
    // A drift under white noise persists for longer than neighbours suggest.
    const double decay =
        std::max(neighbours, 1 - 2 * seen / std::max(variable.persistence - 1, 1e-9));
    for (const auto k : variable.columns) correlations[k] = {decay, neighbours / decay};
  }
  return correlations;
}

/// Student's 97.5 % quantile over the normal one, for as many independent residuals as the
/// correlated ones are worth. Few of those tell the size of the noise poorly.
double small_sample_factor(const NoiseModel& noise, const std::vector<Correlation>& correlations) {
  double worth = 0;
  bool is_correlated = false;
  for (const auto& variable : noise.variables) {
    const auto& correlation = correlations[variable.columns[0]];
    worth += static_cast<double>(variable.count) / correlation.persistence();
    is_correlated = is_correlated || correlation.share > 0;
  }
  // The correlation is estimated too, which doubles the variance of the estimate.
  const double freedom = std::max(worth / 2, 3.0);
  return is_correlated ? 1 + (1.2104 + 1.4401 / freedom) / freedom : 1;
}

}  // namespace

double noise_decay(const NormalEquations& equations) {
  return std::min(roughness(equations.terms), equations.loss) /
         (kWeightVariance * static_cast<double>(equations.residuals));
}

double independent_residuals(const NormalEquations& equations) {
  // For a correlation c between neighbours, this is 1 - c, and (1 + c) / (1 - c) count as one.
  const double rough_share = std::min(roughness(equations.terms) / equations.loss, 1.0);
  return static_cast<double>(equations.residuals) * rough_share / (2 - rough_share);
}

Uncertainty uncertainty_of(const NormalEquations& equations, const DataShare& data,
                           const NoiseModel& noise, const UncertaintyOptions& options) {
  constexpr int kCorrections = 3;
  /// A smooth misfit could be any share of a slower noise, so the correction needs a limit.
  constexpr double kMostAbsorbed = 0.6;
  const auto count = static_cast<double>(equations.residuals);
  const double hold = std::max(noise_decay(equations), options.hold);
  auto matrix = equations.matrix;
  matrix.shared = matrix.shared.clone();
  matrix.shared.diagonal().narrow(0, 0, options.weights) += hold;
  const auto scaling = matrix.diagonal().clamp_min(1e-300).rsqrt();
  const BlockInverse inverse(matrix.scaled(scaling));

  const auto present = data.misfit.weights != 0;
  const auto sizes = options.is_noise_known
                         ? present.to(at::kDouble) * std::sqrt(options.prior_variance)
                         : data.misfit.weights * data.own_samples(noise.sizes);
  const double total = data.team.sum(sizes.square().sum().item<double>());
  const GradientCovariance covariance(equations, data, sizes);
  const auto absorbed_by = [&](const BlockMatrix& middle) {
    return total > 0 ? inverse.trace_with(middle.scaled(scaling)) / total : 0;
  };
  std::vector<Correlation> correlations(sizes.size(1));
  auto middle = covariance.of_data(correlations);
  const double leverage = absorbed_by(middle);
  double absorbed = leverage;
  for (int i = 0; i < kCorrections; ++i) {
    correlations = correlations_of(noise, absorbed);
    if (std::ranges::all_of(correlations, [](const auto& own) { return own.share == 0; })) break;
    middle = covariance.of_data(correlations);
    absorbed = std::max(leverage, std::min(absorbed_by(middle), kMostAbsorbed));
  }
  // With as many unknowns as residuals, nothing is left to tell the noise by.
  const bool has_freedom = options.is_noise_known || (1 - leverage) * count > 0.5;
  const double growth = options.is_noise_known || !has_freedom ? 1 : 1 / (1 - absorbed);
  const double noise_variance = growth * total / count;

  auto of_priors = covariance.of_priors(options.prior_variance);
  of_priors.shared.diagonal().narrow(0, 0, options.weights) += hold * noise_variance;
  const double widening = growth * std::pow(small_sample_factor(noise, correlations), 2);
  auto variances = widening * inverse.sandwich(middle.scaled(scaling));
  if (options.weights > 0 || options.prior_variance > 0)
    variances += inverse.sandwich(of_priors.scaled(scaling));
  variances = at::where(inverse.is_blind(), INFINITY, variances * scaling.square()).cpu();
  if (!has_freedom && options.prior_variance == 0) variances.fill_(INFINITY);
  return {variances, has_freedom ? noise_variance : NAN};
}

}  // namespace odeon
