#include "odeon/core/episodes/plausibility.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "odeon/core/episodes/readout.h"

namespace odeon {
namespace {

/// The noise of a series' first `count` samples, from how far each lies off the line through its
/// neighbours (Gasser, Sroka and Jennen-Steinmetz, 1986). Curvature only makes it larger.
double noise_of_first(const Series& series, size_t count) {
  const auto& t = series.times;
  const auto& y = series.values;
  double squares = 0;
  for (size_t i = 1; i + 1 < count; ++i) {
    const double share = (t[i] - t[i - 1]) / (t[i + 1] - t[i - 1]);
    const double miss = y[i] - std::lerp(y[i - 1], y[i + 1], share);
    squares += miss * miss / (1 + share * share + (1 - share) * (1 - share));
  }
  return std::sqrt(squares / static_cast<double>(count - 2));
}

/// Whether neither noise nor one outlier can explain how far a series begins from `stated`.
bool contradicts(const Series& series, double stated) {
  constexpr size_t kFewestSamples = 4;
  constexpr size_t kEarlySamples = 8;
  const auto& y = series.values;
  if (y.size() < kFewestSamples) return false;
  const double gap = y[0] - stated;
  const auto [least, greatest] = std::ranges::minmax(y);
  // Noise may be largest at the start, and a few samples can underestimate it by far.
  const double noise = std::max(noise_of_first(series, y.size()),
                                noise_of_first(series, std::min(y.size(), kEarlySamples)));
  const double sigmas = 12 + 30 / static_cast<double>(y.size() - 2);
  return std::abs(gap) > sigmas * noise && std::abs(gap) > 0.1 * (greatest - least) &&
         std::abs(gap) > 1e-3 * std::abs(stated) && (y[1] - stated) / gap > 0.5;
}

/// The observed values of one column in one episode, each at a time of its own.
Series series_of(const Timeline& timeline, int64_t episode, const Tensor& values, int64_t column) {
  const auto all = values.accessor<double, 2>();
  Series series;
  for (auto i = timeline.first_sample[episode]; i < timeline.first_sample[episode + 1]; ++i) {
    const bool is_repeated = !series.times.empty() && series.times.back() == timeline.times[i];
    if (std::isnan(all[i][column]) || is_repeated) continue;
    series.times.push_back(timeline.times[i]);
    series.values.push_back(all[i][column]);
  }
  return series;
}

bool has_stated_start(const System& system, const Quantity& state) {
  const auto name = with_role(System::Role::Initial, state.name);
  return !state.algebraic && system.definitions()[name].binding.as<FirstObserved>() == nullptr &&
         !system.depends_on({name}, System::Home::Fitted) &&
         !system.depends_on({name}, System::Home::Input);
}

/// Why an observed output of the module cannot be meant as it is bound; empty if it can. With the
/// states held at their start, the output shows only the inputs' direct effect.
std::string implausible_output(const std::shared_ptr<const System>& system,
                               const EpisodeInputs& episode_inputs,
                               const Observations& observations, int64_t variable) {
  constexpr double kLargestRatio = 100;
  constexpr double kOpposite = -0.8;
  const auto name = observations.variables[variable].name;
  const auto fitted = episode_inputs.fitted_starts();
  const auto owners = to_indices(observations.timeline->episode_of_samples());
  const auto starts = episode_inputs.initial_states(fitted).index_select(0, owners);
  const auto expected = Readout(system, episode_inputs, {}, {name}, {})(starts, fitted).squeeze(1);
  const auto observed = observations.values.select(1, variable);

  const auto ratio = (observed.abs().nanmedian() / expected.abs().nanmedian()).item<double>();
  if (ratio > kLargestRatio &&
      expected.abs().min().item<double>() > 0.1 * expected.abs().max().item<double>())
    return fmt::format(
        "'{}' is observed {:.0f} times as large as the model has it; convert its unit with 'scale' "
        "under data.observe",
        name, ratio);
  const auto counts = (owners.diff() == 0) & (observed.diff() * expected.diff()).isfinite();
  const auto observed_steps = observed.diff().masked_select(counts);
  const auto expected_steps = expected.diff().masked_select(counts);
  const auto correlation =
      observed_steps.dot(expected_steps) / (observed_steps.norm() * expected_steps.norm());
  if (!(correlation.item<double>() < kOpposite)) return "";
  return fmt::format(
      "'{}' falls where the inputs should raise it, so one of them probably has the opposite sign; "
      "'odeon physics' lists a module's signs, and a negative 'scale' reverses a column",
      name);
}

}  // namespace

std::string describe_late_start(const std::shared_ptr<const System>& system,
                                const Observations& observations) {
  if (observations.empty()) return "";
  const auto& timeline = *observations.timeline;
  if (std::ranges::min(timeline.episodes, {}, &Episode::start).start <= 0) return "";
  const EpisodeInputs episode_inputs(system, observations.timeline);
  const auto initial = episode_inputs.initial_states(episode_inputs.fitted_starts());
  const auto stated = initial.accessor<double, 2>();
  const auto observed = observed_states(observations, *system);
  for (const auto& quantity : system->info().states) {
    if (!has_stated_start(*system, quantity)) continue;
    const auto& state = system->definitions()[quantity.name];
    int64_t compared = 0;
    int64_t contradicted = 0;
    std::string example;
    for (int64_t n = 0; n < timeline.size(); ++n) {
      const auto& episode = timeline.episodes[n];
      for (int64_t i = 0; i < state.size && episode.number == 0; ++i) {
        const auto series = series_of(timeline, n, observed, state.offset + i);
        if (series.times.empty() || series.times[0] != episode.start) continue;
        ++compared;
        const double value = stated[n][state.offset + i];
        if (!contradicts(series, value) || contradicted++ > 0) continue;
        example = fmt::format(
            "the data begin at t = {:g} with {} = {:.4g}, but its initial value "
            "is {:.4g}",
            episode.start, state.column_names()[i], series.values[0], value);
      }
    }
    if (2 * contradicted <= compared) continue;
    const auto& place =
        system->definitions()[with_role(System::Role::Initial, quantity.name)].binding.place;
    return fmt::format(
        "{}{}{}. Time starts with the data unless time.start is given, so if that value is meant "
        "for t = 0, set time.start: 0. Otherwise bind it with {{observed: first}}, or set "
        "data.check: false to fit as it is",
        place.text, place.text.empty() ? "" : ": ", example);
  }
  return "";
}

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
  auto cause = system->implausible(point, rate);
  for (int64_t k = 0; k < std::ssize(observations.variables) && cause.empty(); ++k) {
    if (std::ranges::contains(system->info().outputs, observations.variables[k].name,
                              &Quantity::name))
      cause = implausible_output(system, episode_inputs, observations, k);
  }
  place.require(cause.empty(), "{}. If the data are right as they are, set data.check: false",
                cause);
}

}  // namespace odeon
