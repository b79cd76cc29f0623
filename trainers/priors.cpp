#include "odeon/trainers/priors.h"

#include <algorithm>

namespace odeon {
namespace {

/// Tight enough that nodes with few data move together on the way to the first minimum.
constexpr double kFirstSpread = 0.3;
constexpr double kLeastSpread = 1e-4;

}  // namespace

std::shared_ptr<Priors> Priors::of(const Model& model, double noise_variance) {
  auto priors = std::make_shared<Priors>();
  priors->noise_variance_ = noise_variance;
  auto& variables = priors->model_variables_ = weight_count(model.networks().weights);
  std::vector centres{at::empty({0}, at::device(model.device()).dtype(at::kDouble))};
  for (const auto& fit : model.fits()) {
    if (!fit->raw.requires_grad()) continue;
    const auto& options = *fit->definition().binding.as<Fit>();
    if (options.prior || options.pooled) {
      priors->parts_.push_back({fit, options, variables, weight_count(centres),
                                fit->raw.new_full({fit->raw.size(1)}, kFirstSpread)});
    }
    if (options.pooled) centres.push_back(fit->raw.detach().mean(0));
    variables += fit->raw.numel();
  }
  priors->centres = at::cat(centres).requires_grad_();
  return priors->parts_.empty() ? nullptr : priors;
}

Tensor Priors::centres_of(const Part& part, const Tensor& all) const {
  const auto first = part.first_centre + (all.is_same(centres) ? 0 : model_variables_);
  return all.narrow(0, first, part.fit->raw.size(1));
}

Priors::Terms Priors::pooling_terms(const Part& part) const {
  const auto& raw = part.fit->raw;
  const auto counting = at::device(raw.device()).dtype(at::kLong);
  const auto own = part.first_variable + at::arange(raw.numel(), counting);
  const auto centre = model_variables_ + part.first_centre + at::arange(raw.size(1), counting);
  const auto weights = (std::sqrt(noise_variance_) / part.spreads).repeat(raw.size(0));
  return {(raw - centres_of(part, centres)).flatten() * weights,
          at::stack({own, centre.repeat(raw.size(0))}, 1), at::stack({weights, -weights}, 1)};
}

Priors::Terms Priors::prior_terms(const Part& part, const Prior& prior) const {
  const auto raw = part.options.pooled ? centres_of(part, centres).unsqueeze(0) : part.fit->raw;
  const auto first =
      part.options.pooled ? model_variables_ + part.first_centre : part.first_variable;
  const double weight = std::sqrt(noise_variance_) / prior.sd;
  const auto index = first + at::arange(raw.numel(), at::device(raw.device()).dtype(at::kLong));
  return {weight * (part.fit->value_at(raw) - prior.mean).flatten(), index.unsqueeze(1),
          weight * part.fit->slope_at(raw).view({-1, 1})};
}

std::vector<Priors::Terms> Priors::terms() const {
  std::vector<Terms> all;
  for (const auto& part : parts_) {
    if (part.options.pooled) all.push_back(pooling_terms(part));
    if (part.options.prior) all.push_back(prior_terms(part, *part.options.prior));
  }
  return all;
}

Tensor Priors::residuals() const {
  std::vector<Tensor> all;
  std::ranges::transform(terms(), std::back_inserter(all), &Terms::residuals);
  return at::cat(all);
}

void Priors::add(int64_t position, NormalEquations& equations) const {
  for (const auto& [residuals, index, slopes] : terms()) {
    const auto positions = position + at::arange(residuals.numel(), index.options());
    equations.add({equations.matrix.layout->rows(slopes.narrow(1, 0, 0), index, slopes), positions},
                  residuals.detach());
    position += residuals.numel();
  }
}

double Priors::update(const Tensor& variances, double noise_variance) {
  const at::NoGradGuard no_gradients;
  double change = 0;
  // Exact data would leave priors no weight at all, even where only they can decide.
  const double floored = std::max(noise_variance, 1e-4 * noise_variance_);
  if (floored > 1e-16) {
    change = std::abs(std::log(floored / noise_variance_)) / 2;
    noise_variance_ = floored;
  }
  const auto known = variances.nan_to_num(0, 0).to(centres.device());
  for (auto& part : parts_) {
    const auto& raw = part.fit->raw;
    if (!part.options.pooled || raw.size(0) < 2) continue;
    const auto rows = static_cast<double>(raw.size(0));
    const auto own = known.narrow(0, part.first_variable, raw.numel()).view_as(raw).sum(0);
    // How many of the differences from the centre are settled by the data, and not by the pooling.
    const auto doubt = (own - rows * centres_of(part, known)) / part.spreads.square() + 2;
    const auto settled = (rows - doubt).clamp(1e-3, rows - 1);
    // Half a degree of freedom less, as under a weak prior that keeps a spread away from zero
    // (Chung and others 2013).
    const auto freedom = at::maximum(settled - 0.5, settled / 4);
    const auto spreads = ((raw - centres_of(part, centres)).square().sum(0) / freedom).sqrt();
    const auto next =
        at::clamp(spreads, part.spreads / 4, part.spreads * 4).clamp_min(kLeastSpread);
    change = std::max(change, (next / part.spreads).log().abs().max().item<double>());
    part.spreads = next;
  }
  return change;
}

std::vector<Population> Priors::populations(const Tensor& variances) const {
  std::vector<Population> all;
  for (const auto& part : parts_) {
    if (!part.options.pooled) continue;
    const auto centre = centres_of(part, centres).detach().unsqueeze(0);
    const auto values = to_vector(part.fit->value_at(centre));
    const auto slopes = to_vector(part.fit->slope_at(centre).abs());
    const auto spreads = to_vector(part.spreads);
    const auto errors = variances.defined() ? to_vector(centres_of(part, variances).sqrt())
                                            : std::vector<double>(values.size(), NAN);
    const bool is_bounded = part.options.min || part.options.max;
    for (size_t i = 0; const auto& name : estimate_names(*part.fit)) {
      all.push_back(
          {name, values[i], slopes[i] * errors[i], spreads[i] * (is_bounded ? 1 : slopes[i])});
      ++i;
    }
  }
  return all;
}

}  // namespace odeon
