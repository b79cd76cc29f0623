#include "odeon/trainers/scaling.h"

#include <algorithm>

#include "odeon/core/episodes/readout.h"
#include "odeon/trainers/misfit.h"

namespace odeon {
namespace {

constexpr int64_t kTypicalEpisodes = 256;
/// Past the trained range by this share of its width, a network is guessing.
constexpr double kExtrapolationMargin = 0.1;

Tensor rms_by_column(const Tensor& values) {
  return at::where(values.isfinite(), values, NAN).square().nanmean(0).sqrt().nan_to_num();
}

/// `[2, columns]`
Tensor finite_range(const Tensor& values) {
  return at::stack({values.nan_to_num(INFINITY).amin(0), values.nan_to_num(-INFINITY).amax(0)});
}

bool is_clamped(const Network& network, const std::string& column) {
  return std::ranges::contains(network.clamp, column.substr(0, column.find('[')));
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

/// How large a term must be to change some derivative by its usual size.
Tensor term_scale(const System& system, const Definition& term, const TypicalPoints& typical) {
  const double offset = term.binding.as<Network>()->offset.value_or(0);
  const double nudge = 1e-4 * (offset == 0 ? 1 : std::abs(offset));
  const auto resting = system.rhs(typical.point, {});
  std::vector<double> scales;
  for (int64_t i = 0; i < term.size; ++i) {
    const Networks nudged{[&](const Definition& other, const Tensor& inputs) {
      auto value = at::full({inputs.size(0), other.size},
                            other.binding.as<Network>()->offset.value_or(0), at::kDouble);
      if (&other == &term) value.select(1, i) += nudge;
      return value;
    }};
    const auto effect = rms_by_column(system.rhs(typical.point, nudged) - resting) / nudge;
    const auto scale = (typical.rate / effect).min().item<double>();
    // A value that the module already has stays of its own order.
    scales.push_back(offset != 0 ? std::min(scale, std::abs(offset))
                                 : (std::isfinite(scale) ? scale : 1));
  }
  return to_tensor(scales);
}

}  // namespace

std::vector<int64_t> spread_out(int64_t count, int64_t most) {
  std::vector<int64_t> chosen;
  for (int64_t i = 0; i < std::min(count, most); ++i)
    chosen.push_back(count <= most ? i : i * (count - 1) / (most - 1));
  return chosen;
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
  point.state = at::full({std::ssize(owners), system.states()}, NAN, at::kDouble);
  for (int64_t k = 0; const auto& name : sample.names()) {
    const auto position = ColumnSelection(system, {name}).positions.item<int64_t>();
    if (position < system.states())
      point.state.select(1, position).copy_(sample.values.select(1, k));
    ++k;
  }
  if (const auto unobserved = point.state.isnan().all(0); unobserved.any().item<bool>()) {
    const Solver solver(problem.system, {}, problem.solver, execution.in(Precision::Float64),
                        sample.timeline);
    const auto solved = solver.trial(episode_inputs.fitted_starts(), {}).states;
    point.state = at::where(unobserved & solved.isfinite(), solved, point.state);
  }
  centre = point.state.nanmean(0).nan_to_num();
  spread = column_spreads(point.state);
  const auto same_episode = (to_indices(owners).diff() == 0).unsqueeze(1);
  const auto seen =
      rms_by_column(at::where(same_episode, point.state.diff(1, 0) / point.time.diff(1, 0), NAN));
  point.state = at::where(point.state.isnan(), centre, point.state);
  // The physics is the better guide, since differences of noisy data are mostly noise.
  const auto known = rms_by_column(system.rhs(point, {}));
  const auto span = (point.time.max() - point.time.min()).item<double>();
  rate = at::where(known > 0.01 * seen, known,
                   at::where(seen > 0, seen, spread / (span > 0 ? span : 1)));
}

void scale_terms(const Model& model, const TypicalPoints& typical) {
  const auto& system = *model.system();
  for (const auto* term : system.bound<Network>()) {
    auto& mlp = *model.terms().at(term->name);
    if (!mlp.trained_range.isnan().any().item<bool>()) continue;
    const auto& network = *term->binding.as<Network>();
    const auto inputs = system.values(network.inputs, typical.point, {});
    mlp.scale_inputs(inputs.nanmean(0).nan_to_num(), column_spreads(inputs));

    for (int64_t i = 0; const auto& column : system.input_columns(term->name)) {
      if (is_clamped(network, column))
        mlp.input_bounds.select(1, i).copy_(finite_range(inputs).select(1, i));
      ++i;
    }
    if (!network.scale)
      mlp.scale_outputs(at::scalar_tensor(network.offset.value_or(0), at::kDouble),
                        term_scale(system, *term, typical));
  }
}

Tensor term_inputs(const Model& model, const std::string& term,
                   const std::shared_ptr<const Timeline>& timeline, const Tensor& states) {
  return evaluate_columns(model, timeline, states, model.system()->input_columns(term));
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

std::vector<std::string> find_extrapolation(const Model& model,
                                            const std::shared_ptr<const Timeline>& timeline,
                                            const Tensor& states) {
  std::vector<std::string> findings;
  for (const auto& [name, mlp] : model.terms()) {
    const auto inputs = term_inputs(model, name, timeline, states);
    for (int64_t i = 0; const auto& input : model.system()->input_columns(name)) {
      const auto trained = to_vector(mlp->trained_range.select(1, i));
      const auto met = inputs.select(1, i++);
      const double margin =
          kExtrapolationMargin * (trained[1] - trained[0]) + 1e-9 * std::abs(trained[1]);
      const auto outside = ((met < trained[0] - margin) | (met > trained[1] + margin)).nonzero();
      if (outside.numel() == 0 ||
          is_clamped(*model.system()->definitions()[name].binding.as<Network>(), input))
        continue;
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
