#include "odeon/trainers/shooting.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "odeon/core/episodes/plausibility.h"
#include "odeon/trainers/misfit.h"

namespace odeon {
namespace {

constexpr int64_t kLongRecord = 2000;

/// How often the busiest variable of an episode goes from well below its mean to well above, or
/// back.
int64_t count_swings(const Observations& observations, int64_t episode) {
  const auto& first = observations.timeline->first_sample;
  const auto values = observations.values.slice(0, first[episode], first[episode + 1]);
  int64_t most = 0;
  const auto by_variable = to_vector(((values - values.nanmean(0)) / column_spreads(values)).t());
  for (int64_t k = 0; k < values.size(1); ++k) {
    int64_t swings = 0;
    double side = 0;
    for (const double value : std::span(by_variable).subspan(k * values.size(0), values.size(0))) {
      if (std::abs(value) > 0.5 && value * std::exchange(side, value) < 0) ++swings;
    }
    most = std::max(most, swings);
  }
  return most;
}

/// For each sample, whether a segment could start there. Algebraic variables follow from the rest.
Tensor complete_samples(const Tensor& states, const System& system) {
  return (~states.isnan()).index_fill_(1, to_indices(system.algebraic()), true).all(1);
}

}  // namespace

RecordShape shape_of(const Observations& observations, const System& system) {
  const auto episodes = std::views::iota(int64_t{0}, observations.timeline->size());
  const auto size_of = [&](int64_t n) { return std::ssize(observations.timeline->times_of(n)); };
  const auto longest = std::ranges::max(episodes, {}, size_of);
  const auto swings = count_swings(observations, longest);
  const auto complete = complete_samples(observed_states(observations, system), system);
  return {.samples = size_of(longest),
          .swings = swings,
          // One state cannot oscillate by itself, only follow its inputs.
          .oscillates = system.states() - std::ssize(system.algebraic()) > 1 && swings >= 2,
          .is_fully_observed = complete.sum().item<int64_t>() * 2 > observations.values.size(0)};
}

Observations cut_evenly(const Observations& observations, int64_t length) {
  std::vector<Observations::Piece> pieces;
  for (int64_t n = 0; n < observations.timeline->size(); ++n) {
    auto [episode, samples] = observations.piece(n);
    const auto size = std::ssize(samples);
    const auto count = std::max<int64_t>(size / length, 1);
    for (int64_t k = 0; k < count; ++k) {
      pieces.push_back(
          {episode,
           {samples.begin() + k * size / count, samples.begin() + (k + 1) * size / count}});
      episode.start = observations.timeline->times[pieces.back().samples.back()];
    }
  }
  return observations.gather(pieces);
}

Observations cut_into_segments(const Observations& observations, const System& system,
                               int64_t length) {
  const auto states = observed_states(observations, system);
  const auto is_complete = to_vector(complete_samples(states, system));
  std::vector<Observations::Piece> pieces;
  for (int64_t n = 0; n < observations.timeline->size(); ++n) {
    const auto whole = observations.piece(n);
    pieces.push_back({whole.episode});
    for (const auto sample : whole.samples) {
      pieces.back().samples.push_back(sample);
      const std::span state(states.const_data_ptr<double>() + sample * system.states(),
                            system.states());
      if (std::ssize(pieces.back().samples) < length || is_complete[sample] == 0) continue;
      auto& next = pieces.emplace_back(whole.episode).episode;
      next.start = observations.timeline->times[sample];
      next.observed_state.assign(state.begin(), state.end());
      next.restarts = true;
    }
  }
  return observations.gather(pieces);
}

Observations first_observations(const Observations& observations, int64_t length) {
  return observations.select([&](int64_t episode, int64_t sample) {
    return sample - observations.timeline->first_sample[episode] < length;
  });
}

std::vector<WarmUp> plan_warm_ups(const Observations& observations, const System& system,
                                  std::optional<int64_t> first_length, bool needed) {
  const auto [samples, swings, oscillates, shoots] = shape_of(observations, system);
  if (!first_length) {
    if (!needed && !oscillates && samples <= kLongRecord) return {};
    first_length = std::max<int64_t>(
        shoots ? 2 : 8, samples / std::max<int64_t>(shoots ? 4 * swings : swings, shoots ? 16 : 4));
  }
  std::vector<WarmUp> warm_ups;
  for (auto length = *first_length; length > 0 && length < samples; length *= shoots ? 3 : 2) {
    warm_ups.push_back(shoots ? WarmUp{fmt::format("segments of {}", length),
                                       cut_into_segments(observations, system, length)}
                              : WarmUp{fmt::format("the first {}", length),
                                       first_observations(observations, length)});
  }
  return warm_ups;
}

}  // namespace odeon
