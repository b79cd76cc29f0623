#include "odeon/trainers/scaling.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <ranges>

#include "odeon/core/data/column_groups.h"
#include "odeon/core/episodes/plausibility.h"
#include "odeon/trainers/misfit.h"

namespace odeon {
namespace {

constexpr int64_t kTypicalEpisodes = 256;
/// Past the trained range by this share of its width, a network is guessing.
constexpr double kExtrapolationMargin = 0.1;
constexpr size_t kMostFindingsPerTerm = 8;
/// A term with more outputs than this gets one scale for them all.
constexpr int64_t kMostOwnScales = 64;

Tensor rms_by_column(const Tensor& values) {
  return at::where(values.isfinite(), values, NAN).square().nanmean(0).sqrt().nan_to_num();
}

/// `[2, columns]`
Tensor finite_range(const Tensor& values) {
  return at::stack({values.nan_to_num(INFINITY).amin(0), values.nan_to_num(-INFINITY).amax(0)});
}

bool is_clamped(const Network& network, const std::string& column) {
  return std::ranges::contains(network.clamp, vector_name(column));
}

/// Nudges of many elements at once, which do not cancel in a difference as equal ones would.
Tensor random_signs(at::IntArrayRef shape) {
  return 2 * at::randint(2, shape, make_generator(0, 0), at::kDouble) - 1;
}

/// What a term's network gives for these inputs if it stays at its offset.
Tensor resting_output(const Definition& term, const Tensor& inputs) {
  return at::full({inputs.size(0), term.is_each() ? 1 : term.size},
                  term.binding.as<Network>()->offset.value_or(0), at::kDouble);
}

/// For each state, how much its column of `rhs` changes as a term moves by 1 along `direction`.
Tensor term_effect(const System& system, const Definition& term, const Point& point,
                   const Tensor& direction) {
  const double offset = term.binding.as<Network>()->offset.value_or(0);
  const double nudge = 1e-4 * (offset == 0 ? 1 : std::abs(offset));
  const Networks nudged{[&](const Definition& other, const Tensor& inputs) {
    const auto value = resting_output(other, inputs);
    return &other == &term ? value + nudge * direction : value;
  }};
  return rms_by_column(system.rhs(point, nudged) - system.rhs(point, {})) / nudge;
}

/// One scale for all elements of a term, from each state's elements together.
double pooled_scale(const System& system, const Definition& term, const TypicalPoints& typical) {
  const auto rows = typical.point.state.size(0);
  const auto direction = random_signs({rows, term.size}).view({-1, term.is_each() ? 1 : term.size});
  const auto effects = to_vector(term_effect(system, term, typical.point, direction).square());
  // A smooth profile all but cancels a stencil, so the known physics alone can be far too slow.
  const auto rates = to_vector(at::maximum(typical.rate, typical.least_rate).square());
  double scale = INFINITY;
  for (const auto& quantity : system.info().states) {
    const auto& state = system.definitions()[quantity.name];
    const auto total = [&](const std::vector<double>& squares) {
      const auto first = squares.begin() + state.offset;
      return std::accumulate(first, first + state.size, 0.0);
    };
    scale = std::min(scale, std::sqrt(total(rates) / total(effects)));
  }
  return scale;
}

/// How large a term must be to change some derivative by its usual size.
Tensor term_scale(const System& system, const Definition& term, const TypicalPoints& typical) {
  std::vector<double> scales;
  if (term.is_each() || term.size > kMostOwnScales) {
    scales.push_back(pooled_scale(system, term, typical));
  } else {
    for (const auto& direction : at::eye(term.size, at::kDouble).unbind()) {
      const auto effect = term_effect(system, term, typical.point, direction);
      scales.push_back((typical.rate / effect).min().item<double>());
    }
  }
  const auto& network = *term.binding.as<Network>();
  const double offset = network.offset.value_or(0);
  // A value that the module already has stays of its own order. A bound says nothing of that.
  const bool has_own_order = offset != 0 && offset != network.min && offset != network.max;
  for (auto& scale : scales) {
    if (!std::isfinite(scale)) scale = has_own_order ? std::abs(offset) : 1;
    if (has_own_order) scale = std::min(scale, std::abs(offset));
  }
  return to_tensor(scales);
}

/// Whether an untrained term would move some state by more than its spread between two samples.
/// In a stiff system, slow states follow the small difference of large rates, and even a hundredth
/// of those rates can make the first solve blow up, as it does in Robertson's kinetics.
bool upsets_the_physics(const Model& model, const Definition& term, const TypicalPoints& typical) {
  const at::NoGradGuard no_gradients;
  const auto& system = *model.system();
  const Networks only_this{[&](const Definition& other, const Tensor& inputs) {
    return &other == &term ? model.terms().at(term.name)->forward(inputs)
                           : resting_output(other, inputs);
  }};
  const auto push = (system.rhs(typical.point, only_this) - system.rhs(typical.point, {}))
                        .index_fill_(1, to_indices(system.algebraic()), 0);
  return (push.abs() * typical.interval > typical.spread).any().item<bool>();
}

/// Puts into `rate` how much each algebraic equation changes as its variables move by their spread.
void size_algebraic_equations(const System& system, TypicalPoints& typical) {
  constexpr double kNudge = 1e-4;
  const auto columns = to_indices(system.algebraic());
  auto moved = typical.point;
  const auto steps = kNudge * typical.spread * random_signs(moved.state.sizes());
  moved.state = moved.state.index_add(1, columns, steps.index_select(1, columns));
  const auto change = rms_by_column(system.rhs(moved, {}) - system.rhs(typical.point, {})) / kNudge;
  typical.rate.index_copy_(0, columns, at::where(change > 0, change, 1).index_select(0, columns));
  typical.least_rate.index_fill_(0, columns, 0);
}

}  // namespace

std::vector<int64_t> spread_out(int64_t count, int64_t most) {
  std::vector<int64_t> chosen;
  for (int64_t i = 0; i < std::min(count, most); ++i)
    chosen.push_back(count <= most ? i : i * (count - 1) / (most - 1));
  return chosen;
}

Observations typical_observations(const Problem& problem, const Observations& observations) {
  const auto count = std::ssize(problem.outputs->times);
  const auto all = !observations.empty()
                       ? observations
                       : Observations{.timeline = problem.outputs,
                                      .values = at::empty({count, 0}, at::kDouble),
                                      .roles = std::vector<Role>(count)};
  std::vector<Observations::Piece> pieces;
  for (const auto episode : spread_out(all.timeline->size(), kTypicalEpisodes))
    pieces.push_back(all.piece(episode));
  return all.gather(pieces);
}

TypicalPoints::TypicalPoints(const Problem& problem, const Observations& observations,
                             const Execution& execution) {
  const at::NoGradGuard no_gradients;
  const auto& system = *problem.system;
  const auto sample = typical_observations(problem, observations);
  const auto owners = sample.timeline->episode_of_samples();
  const EpisodeInputs episode_inputs(problem.system, sample.timeline);
  point = episode_inputs.points(owners, sample.timeline->times);
  point.fitted = episode_inputs.fitted_starts().index_select(0, to_indices(owners));
  point.state = observed_states(sample, system);
  if (const auto unobserved = point.state.isnan().all(0); unobserved.any().item<bool>()) {
    const Solver solver(problem.system, {}, problem.solver, execution.in(Precision::Float64),
                        sample.timeline);
    const auto solved = solver.trial(episode_inputs.fitted_starts(), {}, {}).states;
    point.state = at::where(unobserved & solved.isfinite(), solved, point.state);
  }
  centre = point.state.nanmean(0).nan_to_num();
  spread = column_spreads(point.state);
  const auto same_episode = (to_indices(owners).diff() == 0).unsqueeze(1);
  interval = at::constant_pad_nd(same_episode * point.time.diff(1, 0), {0, 0, 0, 1});
  const auto seen =
      rms_by_column(at::where(same_episode, point.state.diff(1, 0) / point.time.diff(1, 0), NAN));
  point.state = at::where(point.state.isnan(), centre, point.state);
  // The physics is the better guide, since differences of noisy data are mostly noise.
  const auto known = rms_by_column(system.rhs(point, {}));
  const auto span = (point.time.max() - point.time.min()).item<double>();
  rate = at::where(known > 0.01 * seen, known,
                   at::where(seen > 0, seen, spread / (span > 0 ? span : 1)));
  // Wirtinger's inequality: half a cosine is the slowest way to a given spread.
  least_rate = at::minimum(seen, std::numbers::pi * spread / (span > 0 ? span : 1));
  if (!system.algebraic().empty()) size_algebraic_equations(system, *this);
}

void scale_terms(const Model& model, const TypicalPoints& typical) {
  const auto& system = *model.system();
  for (const auto* term : system.bound<Network>()) {
    auto& mlp = *model.terms().at(term->name);
    if (mlp.is_silent()) {
      if (std::ranges::none_of(mlp.parameters(), &Tensor::requires_grad)) continue;
      mlp.restart();
    }
    if (!mlp.trained_range.isnan().any().item<bool>()) continue;
    const auto& network = *term->binding.as<Network>();
    const auto inputs =
        system.network_inputs(*term, system.values(network.inputs, typical.point, {}));
    mlp.scale_inputs(inputs.nanmean(0).nan_to_num(), column_spreads(inputs));
    if (!network.clamp.empty()) {
      std::vector<int64_t> clamped;
      for (const auto& column : system.input_columns(term->name))
        clamped.push_back(is_clamped(network, column) ? 1 : 0);
      mlp.input_bounds.copy_(
          at::where(to_indices(clamped) == 1, finite_range(inputs), mlp.input_bounds));
    }
    mlp.scale_outputs(at::scalar_tensor(network.offset.value_or(0), at::kDouble),
                      network.scale ? at::scalar_tensor(network.scale.value_or(1), at::kDouble)
                                    : term_scale(system, *term, typical));
    const bool has_default_gain = network.layers.output_gain == MlpOptions{}.output_gain;
    if (has_default_gain && upsets_the_physics(model, *term, typical)) mlp.zero_last_layer();
  }
}

Tensor term_inputs(const Model& model, const std::string& term,
                   const std::shared_ptr<const Timeline>& timeline, const Tensor& states) {
  const auto& definition = model.system()->definitions()[term];
  return model.system()->network_inputs(
      definition,
      evaluate_columns(model, timeline, states, definition.binding.as<Network>()->inputs));
}

void record_trained_ranges(const Model& model, const std::shared_ptr<const Timeline>& timeline,
                           const std::function<Tensor()>& solve, const Team& team) {
  if (model.term_weights() == 0) return;
  const at::NoGradGuard no_gradients;
  const auto states = solve();
  for (const auto& [name, mlp] : model.terms()) {
    const auto own = finite_range(term_inputs(model, name, timeline, states));
    const auto all = team.join(own.unsqueeze(0));
    mlp->trained_range.copy_(at::stack({all.select(1, 0).amin(0), all.select(1, 1).amax(0)}));
  }
}

namespace {

std::vector<std::string> find_overrun_tables(const Model& model,
                                             const std::shared_ptr<const Timeline>& timeline,
                                             const Tensor& states) {
  constexpr double kMargin = 0.05;
  std::vector<std::string> findings;
  for (const auto* definition : model.system()->bound<LookupTable>()) {
    // An initial value is read only at the start.
    if (definition->role == System::Role::Initial) continue;
    const auto& table = *definition->binding.as<LookupTable>();
    for (const auto& [input, knots] : std::views::zip(table.inputs, table.at)) {
      const auto met = to_vector(
          finite_range(evaluate_columns(model, timeline, states, {input}).reshape({-1, 1})));
      const double margin = kMargin * (knots.back() - knots.front());
      if (!(met[0] < knots.front() - margin || met[1] > knots.back() + margin)) continue;
      findings.push_back(
          fmt::format("the table '{}' has knots of {} from {:.4g} to {:.4g}, and meets {:.4g} to "
                      "{:.4g}; beyond them it keeps the nearest value",
                      definition->name, input, knots.front(), knots.back(), met[0], met[1]));
    }
  }
  return findings;
}

}  // namespace

std::vector<std::string> find_extrapolation(const Model& model,
                                            const std::shared_ptr<const Timeline>& timeline,
                                            const Tensor& states) {
  auto findings = find_overrun_tables(model, timeline, states);
  for (const auto& [name, mlp] : model.terms()) {
    if (mlp->is_silent()) continue;
    const auto inputs = term_inputs(model, name, timeline, states);
    const auto& term = model.system()->definitions()[name];
    const auto range = mlp->trained_range.to(inputs.device());
    const auto margin = kExtrapolationMargin * (range[1] - range[0]) + 1e-9 * range[1].abs();
    const auto is_outside = (inputs < range[0] - margin) | (inputs > range[1] + margin);
    const auto strays = to_vector(is_outside.any(0));
    const auto columns = model.system()->input_columns(name);
    const auto is_finding = [&](int64_t i) {
      return strays[i] != 0 && !is_clamped(*term.binding.as<Network>(), columns[i]);
    };
    for (const auto i : std::views::iota(int64_t{0}, std::ssize(columns)) |
                            std::views::filter(is_finding) |
                            std::views::take(kMostFindingsPerTerm)) {
      const auto& input = columns[i];
      const auto trained = to_vector(range.select(1, i));
      const auto met = inputs.select(1, i);
      const auto outside = is_outside.select(1, i).reshape({states.size(0), -1}).any(1).nonzero();
      const auto known = met.masked_select(~met.isnan());
      findings.push_back(fmt::format(
          "the network for '{}' is extrapolating, first at t = {:g}: it was trained on {} from "
          "{:.4g} to {:.4g}, and meets {:.4g} to {:.4g}",
          name, to_tensor(timeline->times).index_select(0, outside.squeeze(1)).min().item<double>(),
          input, trained[0], trained[1], known.min().item<double>(), known.max().item<double>()));
    }
  }
  return findings;
}

}  // namespace odeon
