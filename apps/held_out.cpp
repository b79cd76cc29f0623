#include "odeon/apps/held_out.h"

#include <algorithm>

#include "odeon/core/data/column_groups.h"
#include "odeon/trainers/fit/learned_terms.h"

namespace odeon {
namespace {

/// One variable's observations in some samples of an episode.
Series observed_series(const Observations& observations, const Tensor& column, int64_t first,
                       int64_t end) {
  Series series;
  const auto values = column.accessor<double, 1>();
  for (auto i = first; i < end; ++i) {
    if (std::isnan(values[i])) continue;
    series.times.push_back(observations.timeline->times[i]);
    series.values.push_back(values[i]);
  }
  return series;
}

std::vector<double> persistence_of(const Problem& problem, const Tensor& column, Role role) {
  const auto& observations = problem.observations;
  const auto& timeline = *observations.timeline;
  const double day = problem.clock ? problem.clock->units_per_day() : 0;
  std::vector<double> guesses(timeline.times.size(), NAN);
  for (int64_t n = 0; n < timeline.size(); ++n) {
    const auto first = timeline.first_sample[n];
    const auto end = timeline.first_sample[n + 1];
    const auto roles = observations.roles.begin();
    const auto held = std::find(roles + first, roles + end, role) - roles;
    const bool repeats = held == first && timeline.episodes[n].number > 0;
    const auto known =
        repeats ? observed_series(observations, column, timeline.first_sample[n - 1], first)
                : observed_series(observations, column, first,
                                  std::min(std::max(held, first + 1), end));
    for (auto i = held; i < end && !known.times.empty(); ++i) {
      double time = timeline.times[i];
      if (repeats) time -= timeline.episodes[n].start - timeline.episodes[n - 1].start;
      if (!repeats && day > 0 && known.times.back() - known.times.front() >= day)
        time -= day * std::ceil((time - known.times.back()) / day);
      guesses[i] = known.interpolate(time);
    }
  }
  return guesses;
}

Tensor physics_only_misses(Problem problem, const TrainOptions& options,
                           const Execution& execution) {
  const auto& observations = problem.observations;
  if (problem.system->bound<Network>().empty()) return at::full_like(observations.values, NAN);
  problem.system = without_networks(*problem.system);
  Ude model(problem);
  model.restore(fit_physics(model, problem, options, execution, {}).values, false);
  const auto timeline = model.with_fitted_starts(observations.timeline);
  return evaluate_columns(model, timeline, model.predict(timeline, execution).states,
                          observations.names()) -
         observations.values;
}

}  // namespace

HeldOut compare_held_out(const Problem& problem, const Assessment& assessment,
                         const TrainOptions& options, const Execution& execution) {
  const at::NoGradGuard no_gradients;
  const auto& observations = problem.observations;
  const auto has = [&](Role role) { return std::ranges::contains(observations.roles, role); };
  HeldOut result{has(Role::Test) ? Role::Test : Role::Validation};
  if (!has(result.role) || !has(Role::Train) || options.method != TrainingMethod::Ude)
    return result;

  const auto& timeline = *observations.timeline;
  std::vector<int64_t> samples;
  std::vector<int64_t> groups;
  for (int64_t i = 0; const auto episode : timeline.episode_of_samples()) {
    if (observations.roles[i++] != result.role) continue;
    samples.push_back(i - 1);
    groups.push_back(1 + timeline.episodes[episode].node);
  }
  const auto physics = physics_only_misses(problem, options, execution);
  std::vector<HeldOut::Row> of_nodes;
  std::vector<double> guesses;
  for (const auto& observed : observations.values.unbind(1))
    std::ranges::copy(persistence_of(problem, observed, result.role), std::back_inserter(guesses));
  const auto persisted =
      to_tensor(guesses, {observations.values.size(1), -1}).t() - observations.values;
  const auto& band = assessment.band;
  const auto room =
      band.empty() ? at::full_like(physics, NAN)
                   : band.half_widths(timeline) - band.sizes_of(observations, assessment.misses);
  const auto inside = at::where(room.isnan(), room, (room >= 0).to(at::kDouble));
  const auto all_terms =
      at::stack({assessment.misses.square(), persisted.square(), physics.square(), inside}, 2)
          .index_select(0, to_indices(samples));
  for (const auto& variable : group_columns(observations.names())) {
    const auto terms = all_terms.index_select(1, to_indices(variable.columns));
    const auto summed = [&](const Tensor& values) {
      auto sums = at::zeros({1 + problem.nodes(), 4}, at::kDouble)
                      .index_add_(0, to_indices(groups), values.sum(1));
      sums[0] = sums.sum(0);
      return sums;
    };
    const auto means = summed(terms.nan_to_num()) / summed((~terms.isnan()).to(at::kDouble));
    const auto mean = means.accessor<double, 2>();
    for (int64_t group = 0; group < (problem.nodes() > 1 ? means.size(0) : 1); ++group) {
      if (std::isnan(mean[group][0])) continue;
      (group == 0 ? result.rows : of_nodes)
          .push_back({group == 0 ? "" : timeline.nodes->at(group - 1).name, variable.name,
                      std::sqrt(mean[group][0]), std::sqrt(mean[group][1]),
                      std::sqrt(mean[group][2]), mean[group][3]});
    }
  }
  result.rows.insert(result.rows.end(), of_nodes.begin(), of_nodes.end());
  return result;
}

}  // namespace odeon
