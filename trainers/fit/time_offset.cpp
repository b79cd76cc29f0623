#include "odeon/trainers/fit/time_offset.h"

#include <algorithm>
#include <cmath>

#include "odeon/core/data/episodes.h"
#include "odeon/trainers/misses.h"

namespace odeon {
namespace {

/// One variable in one episode.
struct ComparedSeries {
  Series observed;  ///< Without outliers.
  Series predicted;
};
using ComparedEpisodes = std::vector<ComparedSeries>;

/// An offset is the same throughout, so the first few thousand samples show it.
ComparedEpisodes first_episodes(const Comparison& comparison, const NoiseModel& noise,
                                int64_t column) {
  constexpr int64_t kEnoughSamples = 4096;
  const auto observed = comparison.observed.accessor<double, 2>();
  const auto predicted = comparison.predicted.accessor<double, 2>();
  const auto times = comparison.times.accessor<double, 1>();
  const auto numbers = comparison.episodes.accessor<int64_t, 1>();
  const auto outliers = noise.outliers.accessor<bool, 2>();
  ComparedEpisodes episodes;
  for (int64_t i = 0, count = 0; i < times.size(0) && count < kEnoughSamples; ++i) {
    if (i == 0 || numbers[i] != numbers[i - 1]) episodes.emplace_back();
    if (std::isnan(observed[i][column])) continue;
    auto& episode = episodes.back();
    episode.predicted.times.push_back(times[i]);
    episode.predicted.values.push_back(predicted[i][column]);
    ++count;
    if (outliers[i][column]) continue;
    episode.observed.times.push_back(times[i]);
    episode.observed.values.push_back(observed[i][column]);
  }
  std::erase_if(episodes, [](const auto& own) { return own.observed.times.size() < 3; });
  return episodes;
}

/// How often the predictions turn from rising to falling, or back.
int64_t count_turns(const ComparedEpisodes& episodes) {
  int64_t turns = 0;
  for (const auto& episode : episodes) {
    const auto& values = episode.predicted.values;
    double last_step = 0;
    for (size_t i = 1; i < values.size(); ++i) {
      const double step = values[i] - values[i - 1];
      if (step * last_step < 0) ++turns;
      if (step != 0) last_step = step;
    }
  }
  return turns;
}

/// Mean squares of residuals. Neither counts a constant in an episode, such as an offset in time
/// leaves through an observed start.
struct ShiftedMisfit {
  double levels = 0;
  double changes = 0;  ///< Over some samples.
};

ShiftedMisfit shifted_misfit(const ComparedEpisodes& episodes, double shift, size_t samples_apart) {
  ShiftedMisfit sums;
  double count = 0;
  std::vector<double> residuals;
  for (const auto& [observed, predicted] : episodes) {
    residuals.clear();
    for (size_t i = 0; i < observed.times.size(); ++i)
      residuals.push_back(observed.values[i] - predicted.interpolate(observed.times[i] + shift));
    const auto size = static_cast<double>(residuals.size());
    const double mean = std::ranges::fold_left(residuals, 0.0, std::plus{}) / size;
    for (const double residual : residuals) sums.levels += std::pow(residual - mean, 2);
    for (size_t i = samples_apart; i < residuals.size(); ++i)
      sums.changes += std::pow(residuals[i] - residuals[i - samples_apart], 2);
    count += size;
  }
  return {sums.levels / count, sums.changes / count};
}

/// The solution of `time_constant y' = x - y`, for an `x` that is straight between its samples.
Series with_first_order_lag(const Series& input, double time_constant) {
  auto output = input;
  for (size_t i = 1; i < input.times.size(); ++i) {
    const double elapsed = (input.times[i] - input.times[i - 1]) / time_constant;
    const double behind = output.values[i - 1] - input.values[i - 1];
    const double rise = input.values[i] - input.values[i - 1];
    const double share_lost = elapsed > 0 ? -std::expm1(-elapsed) / elapsed : 1;
    output.values[i] += behind * std::exp(-elapsed) - rise * share_lost;
  }
  return output;
}

/// `x + time_constant x'`, as a resistance in series adds to the voltage of a capacitor.
Series with_first_order_lead(const Series& input, double time_constant) {
  auto output = input;
  for (size_t i = 0; i < input.times.size(); ++i) {
    const auto before = i == 0 ? i : i - 1;
    const auto after = std::min(i + 1, input.times.size() - 1);
    output.values[i] += time_constant * (input.values[after] - input.values[before]) /
                        (input.times[after] - input.times[before]);
  }
  return output;
}

/// Twice the effect of a shift. An input that is held, and acts on the observations directly, looks
/// like a shift by one sample but for its size.
Series with_shift_exaggerated(const Series& input, double shift) {
  auto output = input;
  for (size_t i = 0; i < input.times.size(); ++i)
    output.values[i] += 2 * (input.interpolate(input.times[i] + shift) - input.values[i]);
  return output;
}

/// The least misfit in the changes that dynamics leave which resemble this shift.
double misfit_with_dynamics(const ComparedEpisodes& episodes, double shift, size_t samples_apart) {
  const auto misfit_after = [&](Series (*filter)(const Series&, double), double time) {
    auto filtered = episodes;
    for (auto& episode : filtered) episode.predicted = filter(episode.predicted, time);
    return shifted_misfit(filtered, 0, samples_apart).changes;
  };
  const auto first_order = shift < 0 ? with_first_order_lag : with_first_order_lead;
  double least = misfit_after(with_shift_exaggerated, shift);
  for (const double factor : {0.5, 0.7, 0.85, 1.0, 1.2, 1.5, 2.0, 3.0})
    least = std::min(least, misfit_after(first_order, factor * std::abs(shift)));
  return least;
}

/// By the changes from one sample to the next, which bent values disturb least.
int64_t best_half_steps(const ComparedEpisodes& episodes, double spacing) {
  constexpr int64_t kMostHalfSteps = 96;
  int64_t best = 0;
  double least = shifted_misfit(episodes, 0, 1).changes;
  for (auto steps = -kMostHalfSteps; steps <= kMostHalfSteps; ++steps) {
    const auto misfit = shifted_misfit(episodes, static_cast<double>(steps) * spacing / 2, 1);
    if (misfit.changes < least) std::tie(least, best) = std::pair(misfit.changes, steps);
  }
  return best;
}

}  // namespace

std::optional<TimeOffset> find_time_offset(const Comparison& comparison, const NoiseModel& noise,
                                           const VariableNoise& variable) {
  constexpr int64_t kFewestSamples = 40;
  constexpr int64_t kFewestTurns = 6;  // With fewer, any smooth misfit may resemble an offset.
  constexpr double kHarmless = 0.02;   // Of the spread of the data.
  // A home battery's hourly means give 0.6 and 0.7.
  constexpr double kLeastOfLevels = 0.3;
  constexpr double kLeastOfChanges = 0.5;
  const double harmless = kHarmless * variable.spread;
  if (variable.columns.size() != 1 || variable.count < kFewestSamples ||
      !(variable.fit.residual > harmless))
    return std::nullopt;
  const auto episodes = first_episodes(comparison, noise, variable.columns[0]);
  if (count_turns(episodes) < kFewestTurns) return std::nullopt;

  std::vector<double> spacings;
  for (const auto& episode : episodes) spacings.push_back(episode.predicted.usual_spacing());
  const double spacing = median_of(spacings);
  const auto half_steps = best_half_steps(episodes, spacing);
  if (half_steps == 0) return std::nullopt;

  // Over the length of the offset, the changes stand out from the noise.
  const auto samples_apart = static_cast<size_t>((std::abs(half_steps) + 1) / 2);
  const double shift = static_cast<double>(half_steps) * spacing / 2;
  const auto before = shifted_misfit(episodes, 0, samples_apart);
  const auto after = shifted_misfit(episodes, shift, samples_apart);
  // Bent values have made up for a part of the offset in the levels.
  const double levels_after = std::min(after.levels, shifted_misfit(episodes, shift / 2, 1).levels);
  const double explained = 1 - levels_after / before.levels;
  const bool is_offset = before.levels - levels_after > harmless * harmless &&
                         explained > kLeastOfLevels &&
                         after.changes < (1 - kLeastOfChanges) * before.changes &&
                         after.changes < misfit_with_dynamics(episodes, shift, samples_apart);
  return is_offset ? std::optional(TimeOffset{shift, explained}) : std::nullopt;
}

}  // namespace odeon
