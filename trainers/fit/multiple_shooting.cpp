#include "odeon/trainers/fit/multiple_shooting.h"

#include <algorithm>

#include "odeon/core/episodes/plausibility.h"
#include "odeon/trainers/fit/reweighting.h"
#include "odeon/trainers/shooting.h"

namespace odeon {
namespace {

/// The derivatives along a start take as long as those along that many parameters.
constexpr int64_t kMostFreeStates = 64;
constexpr int64_t kShortestSegment = 8;

/// `[states]`. Algebraic variables follow from the others, so a start is only a guess for them.
Tensor start_scales(const Tensor& states, const System& system) {
  return column_spreads(states).index_fill_(0, to_indices(system.algebraic()), 0);
}

/// `[segments, states]`: what `states`, one row for each sample, have at the end of the segment
/// before. NaN for the first segment of an episode.
Tensor ends_before(const Timeline& segments, const Tensor& states) {
  std::vector<int64_t> rows;
  for (int64_t n = 0; n < segments.size(); ++n) {
    const bool follows = n > 0 && segments.episodes[n].id == segments.episodes[n - 1].id;
    rows.push_back(follows ? segments.first_sample[n] - 1 : states.size(0));
  }
  return at::constant_pad_nd(states, {0, 0, 0, 1}, NAN).index_select(0, to_indices(rows));
}

Tensor solve_from(DataFit& fit, const Integrator& solver, const Tensor& starts) {
  const at::NoGradGuard no_gradients;
  const auto fitted = fit.model.fitted(solver.episode_inputs().timeline());
  return solver.trial(fitted, {}, {starts.to(fitted.device())}).states.cpu();
}

/// A guess of all states at every sample. Short segments restart from the observed states, and hand
/// the others on, again and again, until those fall into step with the data (Pecora and Carroll
/// 1990).
Tensor synchronised_states(DataFit& fit, const Observations& observations, int64_t swing) {
  // Each sweep hands the states on by one segment, and they need some periods to settle.
  constexpr int64_t kSegmentsInSwing = 24;
  constexpr int64_t kSwingsToSettle = 6;
  const auto length = std::max<int64_t>(swing / kSegmentsInSwing, 1);
  auto observed = observed_states(observations, *fit.model.system());
  if (!observed.isnan().any().item<bool>()) return observed;
  const auto segments = cut_evenly(observations, length).timeline;
  const auto solver = fit.solver().on(segments);
  auto states = observed;
  for (int64_t sweep = 0; sweep * length < kSwingsToSettle * swing; ++sweep) {
    const auto solved = solve_from(fit, *solver, ends_before(*segments, states));
    states = at::where(observed.isnan(), solved, observed);
  }
  return states;
}

/// Whether a small change of the initial states grows so much that one shot is hard to fit.
bool is_sensitive(DataFit& fit, const Observations& observations) {
  constexpr double kNudge = 1e-6;
  constexpr double kLeastGrowth = 100;
  const auto solver = fit.solver().on(observations.timeline);
  const auto& inputs = solver->episode_inputs();
  const auto initial = inputs.initial_states(fit.model.fitted(inputs.timeline()).detach()).cpu();
  const auto states = solve_from(fit, *solver, initial);
  const auto scales = start_scales(states, *fit.model.system());
  const auto apart = solve_from(fit, *solver, initial + kNudge * scales) - states;
  return (apart / scales).abs().nan_to_num(0, 0).max().item<double>() > kLeastGrowth * kNudge;
}

bool is_only_noise(const NoiseModel& noise) {
  constexpr double kMostOfIt = 0.8;
  // A network, or exact data, leave a misfit that is smooth but tiny.
  constexpr double kNearlyAll = 0.999;
  return noise.explained() > (noise.is_near_noise() ? kMostOfIt : kNearlyAll);
}

/// Fits segments that begin at `states`, one row for each sample. Empty if that fails.
std::optional<NoiseModel> fit_segments(DataFit& fit, const Observations& observations,
                                       const Weighting& weighting, int64_t length,
                                       const Tensor& states) {
  const auto& system = *fit.model.system();
  const auto segments = cut_evenly(observations, length);
  auto guesses = ends_before(*segments.timeline, states);
  if (const auto first = observed_starts(segments, system, at::kCPU))
    guesses = at::where(guesses.isnan(), first->value().detach(), guesses);
  fit.course.target = std::make_shared<const Target>(segments, weighting, fit.execution().team);
  fit.course.starts =
      std::make_shared<const FreeStarts>(guesses, start_scales(states, system), fit.model.device());
  fit.course.is_segmented = true;
  if (!fit.affords_gauss_newton() ||
      !fit.minimise(fmt::format("on segments of {} with fitted starts", length)))
    return std::nullopt;
  return reweight(fit);
}

/// Each fit gives the starts for segments twice as long, which tell the values better. Gives the
/// longest that still follow the data.
std::optional<DataFit::Snapshot> lengthen_segments(DataFit& fit, const Observations& observations,
                                                   const Weighting& weighting, int64_t swing,
                                                   Tensor states) {
  const auto longest = std::min(8 * swing, shape_of(observations, *fit.model.system()).samples / 2);
  const auto shortest = std::max(swing / 4, kShortestSegment);
  std::optional<DataFit::Snapshot> best;
  double most_unexplained = INFINITY;
  for (auto length = shortest; length <= longest; length *= 2) {
    const auto noise = fit_segments(fit, observations, weighting, length, states);
    if (!noise) break;
    // The shortest segments could make up for a wrong model, so they only lead on.
    if (length > shortest) {
      const double unexplained = 1 - noise->explained();
      if (!is_only_noise(*noise) || unexplained > most_unexplained) break;
      // Fewer starts absorb less of the noise, but more than this is a segment gone astray.
      most_unexplained = 1.3 * unexplained;
      best = fit.snapshot();
    }
    states = fit.states();
  }
  return best;
}

}  // namespace

std::shared_ptr<const FreeStarts> observed_starts(const Observations& observations,
                                                  const System& system, at::Device device) {
  const auto bindings = system.bound<FirstObserved>();
  if (bindings.empty() || system.states() > kMostFreeStates) return nullptr;
  const auto& timeline = *observations.timeline;
  const auto guesses = at::full({timeline.size(), system.states()}, NAN, at::kDouble);
  auto guess = guesses.accessor<double, 2>();
  for (const auto* binding : bindings) {
    const auto& state = system.definitions()[binding->subject];
    for (int64_t n = 0; n < timeline.size(); ++n) {
      for (auto i = state.offset; i < state.offset + state.size; ++i)
        guess[n][i] = timeline.episodes[n].observed_state[i];
    }
  }
  return std::make_shared<const FreeStarts>(
      guesses, start_scales(observed_states(observations, system), system), device);
}

Observations started_at_first_values(Observations observations, const System& system) {
  const auto values = observed_states(observations, system);
  const auto value = values.accessor<double, 2>();
  const auto timeline = std::make_shared<Timeline>(*observations.timeline);
  for (int64_t n = 0; n < timeline->size(); ++n) {
    auto& state = timeline->episodes[n].observed_state;
    const auto first = timeline->first_sample[n];
    const auto end = timeline->first_sample[n + 1];
    for (int64_t i = 0; i < std::ssize(state); ++i) {
      auto sample = first;
      while (sample < end && std::isnan(value[sample][i])) ++sample;
      if (!std::isnan(state[i]) && sample > first && sample < end) state[i] = value[sample][i];
    }
  }
  observations.timeline = timeline;
  return observations;
}

void free_first_samples(DataFit& fit, const std::shared_ptr<const FreeStarts>& starts) {
  const auto before = noise_of(fit);
  if (!starts || fit.course.starts || !before || before->is_exact()) return;
  const auto pinned = fit.snapshot();
  fit.course.starts = starts;
  starts->raw.detach().zero_();
  if (fit.affords_gauss_newton() && fit.minimise("with fitted starts")) {
    // With too few samples to tell the noise, there is no sign of a misfit either.
    const auto after = noise_of(fit);
    const auto is_misfit = [](const VariableNoise& own) {
      return !std::isnan(own.fit.noise) && !own.is_near_noise();
    };
    if (after && std::ranges::none_of(after->variables, is_misfit)) return;
  }
  fit.go_back(pinned);
}

bool shoot_segments(DataFit& fit, const Observations& observations, const Weighting& weighting,
                    const DataFit::Snapshot& one_shot) {
  const auto& system = *fit.model.system();
  const auto shape = shape_of(observations, system);
  const auto swing = std::max(shape.samples / std::max<int64_t>(shape.swings, 1), kShortestSegment);
  // Untrained networks say nothing yet of how errors will grow.
  if (system.states() <= kMostFreeStates && shape.oscillates && shape.samples >= 4 * swing &&
      (fit.model.term_weights() > 0 || is_sensitive(fit, observations))) {
    const auto states = synchronised_states(fit, observations, swing);
    if (const auto best = lengthen_segments(fit, observations, weighting, swing, states)) {
      fit.go_back(*best);
      fit.course.factors = one_shot.course.factors;
      const bool gains = fit.loss() < 0.5 * one_shot.loss;
      fit.go_back(*best);
      if (gains && is_sensitive(fit, observations)) return true;
    }
  }
  fit.go_back(one_shot);
  return false;
}

}  // namespace odeon
