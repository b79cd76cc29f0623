#include "odeon/core/episodes/plausibility.h"

#include <numeric>

#include "odeon/core/episodes/readout.h"

namespace odeon {

Tensor observed_states(const Observations& observations, const System& system) {
  const auto positions =
      ColumnSelection(system, observations.names()).positions.clamp_max(system.states());
  return at::full({observations.values.size(0), system.states() + 1}, NAN, at::kDouble)
      .index_copy_(1, positions, observations.values)
      .narrow(1, 0, system.states())
      .contiguous();
}

void require_plausible(const std::shared_ptr<const System>& system,
                       const Observations& observations, const Place& place) {
  constexpr size_t kFewestPairs = 12;
  constexpr int64_t kMostPairs = 50'000;
  if (observations.empty()) return;
  const auto& timeline = *observations.timeline;
  const auto owners = timeline.episode_of_samples();
  std::vector<int64_t> firsts;
  std::vector<int64_t> episodes;
  std::vector<double> middles;
  std::vector<double> lengths;
  for (int64_t i = 0; i + 1 < std::ssize(owners); i += 1 + std::ssize(owners) / kMostPairs) {
    if (owners[i] != owners[i + 1] || timeline.times[i] == timeline.times[i + 1]) continue;
    firsts.push_back(i);
    episodes.push_back(owners[i]);
    middles.push_back(std::midpoint(timeline.times[i], timeline.times[i + 1]));
    lengths.push_back(timeline.times[i + 1] - timeline.times[i]);
  }
  if (firsts.size() < kFewestPairs) return;
  const EpisodeInputs episode_inputs(system, observations.timeline);
  const auto states = observed_states(observations, *system);
  const auto before = states.index_select(0, to_indices(firsts));
  const auto after = states.index_select(0, to_indices(firsts) + 1);
  auto point = episode_inputs.points(episodes, middles);
  point.state = (before + after) / 2;
  point.fitted = episode_inputs.fitted_starts().index_select(0, to_indices(episodes));
  // An algebraic variable's column of `rhs` is no rate to compare with.
  const auto rate = ((after - before) / to_tensor(lengths, {-1, 1}))
                        .index_fill_(1, to_indices(system->algebraic()), NAN);
  const auto cause = system->implausible(point, rate);
  place.require(cause.empty(), "{}. If the data are right as they are, set data.check: false",
                cause);
}

}  // namespace odeon
