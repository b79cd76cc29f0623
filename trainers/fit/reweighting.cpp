#include "odeon/trainers/fit/reweighting.h"

#include <algorithm>

namespace odeon {
namespace {

bool is_weighted_by_spread(const Observed& observed) {
  return !observed.sigma && observed.transform == Transform::None;
}

bool is_weighted_by_noise(const VariableNoise& variable, const Observed& observed,
                          bool is_near_noise) {
  return variable.is_uneven &&
         (observed.noise == Noise::Proportional || (!observed.sigma && is_near_noise));
}

/// For each variable, a factor that makes its weighted residuals as large as those of the others.
/// All are 1 unless they differ clearly, or if the user has stated any variable's sigma.
std::vector<double> balancing_factors(const NoiseModel& noise,
                                      const std::vector<Observed>& observed) {
  constexpr double kClearRatio = 1.5;
  constexpr double kMostRatio = 100;
  constexpr int64_t kFewestToBalance = 15;
  std::vector<double> sizes;
  bool may_balance = noise.is_near_noise() && !noise.is_exact();
  for (const auto& variable : noise.variables) {
    const auto& own = observed[variable.columns[0]];
    sizes.push_back(variable.fit.residual / (is_weighted_by_spread(own) ? variable.spread : 1));
    may_balance = may_balance && !own.sigma && variable.count >= kFewestToBalance;
  }
  const auto [least, most] = std::ranges::minmax(sizes);
  for (auto& size : sizes)
    size = may_balance && most > kClearRatio * least ? most / std::max(size, most / kMostRatio) : 1;
  return sizes;
}

/// Whether other observations count, or their weights differ by enough to move a fit.
bool differ(const Tensor& first, const Tensor& second) {
  constexpr double kNegligible = 0.05;
  if (!first.defined() || !second.defined()) return first.defined() != second.defined();
  if (!(first == 0).equal(second == 0)) return true;
  const auto ratios = (first / second).log();
  return (ratios - ratios.nanmean()).square().nanmean().sqrt().item<double>() > kNegligible;
}

/// Gives the largest relative change.
double update_priors(DataFit& fit, const NoiseModel& noise) {
  if (!fit.priors || !fit.affords_errors()) return 0;
  const auto equations = fit.linearise();
  if (!equations.matrix.diagonal().isfinite().all().item<bool>()) return 0;
  const auto [variances, noise_variance] = fit.uncertainty(equations, noise);
  return fit.priors->update(variances, noise_variance);
}

}  // namespace

std::optional<NoiseModel> noise_of(DataFit& fit) {
  if (!fit.affords_inspection()) return std::nullopt;
  const auto comparison = fit.compare();
  if (!comparison) return std::nullopt;
  return NoiseModel(*comparison, fit.data().variables);
}

Tensor factors_without_outliers(const NoiseModel& noise, const std::vector<Observed>& observed) {
  if (!noise.outliers.any().item<bool>()) return {};
  std::vector<double> ratios(observed.size(), 1);
  for (const auto& variable : noise.variables) {
    for (const auto k : variable.columns) {
      if (is_weighted_by_spread(observed[k]))
        ratios[k] = variable.spread_with_outliers / variable.spread;
    }
  }
  return ~noise.outliers * to_tensor(ratios);
}

Tensor factors_without_gross_values(const Observations& observations) {
  constexpr double kGrossRatio = 5;
  const auto observed =
      Misfit::of(observations, at::ones({1}, at::kDouble)).transformed(observations.values);
  const auto usual = std::get<0>(observed.nanmedian(0));
  // Most data have no value so far out, and this is far quicker to tell.
  const auto distances = (observed - usual).abs();
  const auto is_far = distances > 10 * kGrossRatio * std::get<0>(distances.nanmedian(0));
  if (!is_far.any().item<bool>()) return {};
  const auto episodes = to_indices(observations.timeline->episode_of_samples());
  const NoiseModel noise({.observed = observed,
                          .predicted = usual.expand_as(observed),
                          .episodes = episodes,
                          .nodes = at::zeros_like(episodes)},
                         observations.variables);
  const bool is_gross = std::ranges::any_of(noise.variables, [](const VariableNoise& own) {
    return own.spread_with_outliers > kGrossRatio * own.spread;
  });
  return is_gross ? factors_without_outliers(noise, observations.variables) : Tensor();
}

bool drop_outliers(DataFit& fit) {
  const auto noise = noise_of(fit);
  fit.course.factors = noise ? factors_without_outliers(*noise, fit.data().variables) : Tensor();
  return fit.course.factors.defined();
}

Tensor factors_by_noise(const NoiseModel& noise, const std::vector<Observed>& observed) {
  auto factors = factors_without_outliers(noise, observed);
  const auto balance = balancing_factors(noise, observed);
  for (size_t i = 0; const auto& variable : noise.variables) {
    const bool follows =
        is_weighted_by_noise(variable, observed[variable.columns[0]], noise.is_near_noise());
    const double balancing = balance[i++];
    if (!follows && balancing == 1) continue;
    if (!factors.defined()) factors = at::ones_like(noise.sizes);
    const auto columns = to_indices(variable.columns);
    auto own = balancing * factors.index_select(1, columns);
    if (const auto sizes = noise.sizes.index_select(1, columns); follows)
      own *= at::where(sizes > 0, variable.fit.residual / sizes, 1);
    factors.index_copy_(1, columns, own);
  }
  return factors;
}

std::optional<NoiseModel> reweight(DataFit& fit) {
  constexpr double kSettled = 0.01;
  const int most_rounds = fit.priors ? 40 : (fit.model.term_weights() == 0 ? 5 : 2);
  auto noise = noise_of(fit);
  for (int round = 0; round < most_rounds && noise; ++round) {
    const auto factors = factors_by_noise(*noise, fit.data().variables);
    const bool is_reweighted = differ(factors, fit.course.factors);
    if (is_reweighted) fit.course.factors = factors;
    if (!(update_priors(fit, *noise) > kSettled) && !is_reweighted) break;
    fit.minimise("with the noise estimated");
    noise = noise_of(fit);
  }
  return noise;
}

}  // namespace odeon
