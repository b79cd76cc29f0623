#include "odeon/trainers/misfit.h"

#include <algorithm>
#include <map>

#include "odeon/core/data/column_groups.h"

namespace odeon {
namespace {

Tensor logged_columns(const Observations& observations) {
  std::vector<int64_t> flags;
  for (const auto& variable : observations.variables)
    flags.push_back(variable.transform == Transform::Log ? 1 : 0);
  return std::ranges::contains(flags, 1) ? to_indices(flags) == 1 : Tensor();
}

/// Otherwise an element that hardly moves, such as one at a boundary, would outweigh the rest.
void pool_spreads(const Observations& observations, const Tensor& values,
                  std::vector<double>& spreads) {
  std::map<std::string, std::vector<int64_t>> vectors;
  for (int64_t k = 0; const auto& variable : observations.variables) {
    if (variable.pooled) vectors[vector_name(variable.name)].push_back(k);
    ++k;
  }
  for (const auto& [name, columns] : vectors) {
    const auto spread =
        column_spreads(values.index_select(1, to_indices(columns)).view({-1, 1})).item<double>();
    for (const auto k : columns) spreads[k] = spread;
  }
}

}  // namespace

Tensor column_spreads(const Tensor& values) {
  const auto centre = values.nanmean(0);
  const auto spread = (values - centre).square().nanmean(0).sqrt();
  return at::where(spread > 1e-12 * centre.abs(), spread,
                   at::where(centre.abs() > 0, centre.abs(), 1));
}

Tensor observation_sigmas(const Observations& observations) {
  const auto values =
      Misfit{.logged = logged_columns(observations)}.transformed(observations.values);
  auto sigmas = to_vector(column_spreads(values));
  pool_spreads(observations, values, sigmas);
  for (int64_t k = 0; const auto& variable : observations.variables) {
    const bool logged = variable.transform == Transform::Log;
    variable.place.require(!logged || !(observations.values.select(1, k) <= 0).any().item<bool>(),
                           "'{}' has values that are not positive, so it has no logarithm",
                           variable.name);
    // Logarithms are relative errors, which already share one scale.
    sigmas[k] = variable.sigma.value_or(logged ? 1 : sigmas[k]);
    ++k;
  }
  return to_tensor(sigmas);
}

Tensor Misfit::transformed(const Tensor& values) const {
  return logged.defined() ? at::where(logged, at::where(logged, values, 1).log(), values) : values;
}

Misfit Misfit::of(const Observations& observations, const Tensor& sigmas) {
  const auto logged = logged_columns(observations);
  const auto present = ~observations.values.isnan();
  return {at::where(present, Misfit{.logged = logged}.transformed(observations.values), 0),
          present / (sigmas * present.sum().to(at::kDouble).clamp_min(1).sqrt()), logged};
}

SquaredLoss Misfit::as_squares(const Tensor& positions, int64_t columns) const {
  if (logged.defined()) return {};
  const auto spread = [&](const Tensor& own) {
    return own.new_zeros({own.size(0), columns}).index_copy_(1, positions.to(own.device()), own);
  };
  return {spread(targets), spread(weights)};
}

Scored Misfit::score(const Scan& scan, const Tensor& carry, const Tensor& fitted,
                     const std::shared_ptr<const Schedule>& schedule) const {
  if (!logged.defined())
    return scan.score(carry, fitted, schedule, {targets.contiguous(), weights.contiguous()});
  const auto results = scan.run(carry, fitted, schedule);
  return {results.detach(), value(results)};
}

Tensor Misfit::residuals(const Tensor& predictions) const {
  const auto compared =
      logged.defined() ? transformed(at::where(weights == 0, 1, predictions)) : predictions;
  return ((compared - targets) * weights).view(-1);
}

Tensor Misfit::value(const Tensor& predictions) const {
  const auto terms = residuals(predictions);
  return terms.dot(terms);
}

double Misfit::rmse(const Tensor& predictions, const Team& team) const {
  const auto counted = weights != 0;
  const auto squares = at::where(counted, transformed(predictions) - targets, 0).square().sum();
  return std::sqrt(team.sum(squares.item<double>()) / team.sum(counted.sum().item<double>()));
}

Misfit Misfit::with(const std::function<Tensor(const Tensor&)>& change) const {
  const auto changed = change(targets);
  return {changed, change(weights), logged.defined() ? logged.to(changed.device()) : logged};
}

Misfit::Linearised Misfit::linearise(const Sensitivities& block) const {
  const auto own_weights = weights.index_select(0, block.results);
  const auto counts = (own_weights != 0).view({-1, 1});
  // The CPU leaves out rows without a target. A GPU would wait to count them, and zeroes them.
  const auto kept = counts.is_cpu() ? counts.view(-1).nonzero().squeeze(1)
                                    : at::arange(counts.size(0), block.results.options());
  const auto keep = [&](const Tensor& rows) {
    return counts.is_cpu() ? rows.index_select(0, kept) : at::where(counts, rows, 0);
  };
  const auto misses = transformed(block.values) - targets.index_select(0, block.results);
  const auto slopes =
      logged.defined() ? at::where(logged, own_weights / block.values, own_weights) : own_weights;
  const auto positions = block.results.unsqueeze(1) * weights.size(1) +
                         at::arange(weights.size(1), block.results.options());
  return {.rows = kept.floor_divide(weights.size(1)),
          .positions = positions.view(-1).index_select(0, kept),
          .residuals = keep((misses * own_weights).reshape({-1, 1})).view(-1),
          .jacobian = keep(block.jacobian.flatten(0, 1)).mul_(keep(slopes.view({-1, 1})))};
}

void Misfit::add(const Sensitivities& block, const FittedLinks& links,
                 NormalEquations& equations) const {
  const auto [rows, positions, residuals, jacobian] = linearise(block);
  const auto leading = jacobian.size(1) - links.index.size(1);
  if (!equations.terms.defined()) {
    equations.terms = at::zeros_like(weights, at::MemoryFormat::Contiguous);
    equations.residuals = weights.count_nonzero().item<int64_t>();
  }
  equations.terms.view(-1).index_copy_(0, positions, residuals);
  const auto slopes = jacobian.slice(1, leading) * links.slope.index_select(0, rows);
  equations.add({equations.matrix.layout->rows(jacobian.slice(1, 0, leading),
                                               links.index.index_select(0, rows), slopes),
                 positions},
                residuals);
}

}  // namespace odeon
