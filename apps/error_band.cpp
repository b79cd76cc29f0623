#include "odeon/apps/error_band.h"

#include <algorithm>
#include <set>

namespace odeon {
namespace {

constexpr int64_t kKnots = 25;
constexpr size_t kFewestEpisodes = 3;
constexpr size_t kEnoughForValidation = 10;
/// Errors within an episode go together, so a quantile needs about this many episodes' worth.
constexpr double kEpisodesPerQuantile = 200;
/// A prediction of zero or less has no logarithm. It counts as this share of the observation.
constexpr double kSmallestRatio = 1e-12;

/// `[times, 1]`
Tensor lead_times(const Timeline& timeline) {
  std::vector<double> leads;
  for (size_t i = 0; const auto episode : timeline.episode_of_samples())
    leads.push_back(timeline.times[i++] - timeline.episodes[episode].start);
  return to_tensor(leads, {std::ssize(leads), 1});
}

}  // namespace

ErrorBand ErrorBand::calibrate(const Observations& observations, const Tensor& misses) {
  const auto owners = observations.timeline->episode_of_samples();
  std::vector<int64_t> rows;
  std::set<int64_t> episodes;
  for (const auto role : {Role::Validation, Role::Train}) {
    if (episodes.size() >= kEnoughForValidation) break;
    for (int64_t i = 0; i < std::ssize(owners); ++i) {
      if (observations.roles[i] != role) continue;
      rows.push_back(i);
      episodes.insert(owners[i]);
    }
  }
  if (episodes.size() < kFewestEpisodes) return {};
  const auto leads = lead_times(*observations.timeline).index_select(0, to_indices(rows));
  std::vector<int64_t> logged;
  for (const auto& variable : observations.variables)
    logged.push_back(variable.transform == Transform::Log ? 1 : 0);
  ErrorBand band{.variables = observations.names(),
                 .horizon = leads.max().item<double>(),
                 .logged = to_indices(logged) == 1};
  auto sizes = band.sizes_of(observations, misses).index_select(0, to_indices(rows));
  // A model fits its training data better than any others, so those errors are scaled up.
  if (const auto held = std::ranges::count(observations.roles, Role::Validation);
      held > 0 && held < sizes.size(0)) {
    const auto ratio = to_tensor(column_rms(sizes.slice(0, 0, held))) /
                       to_tensor(column_rms(sizes.slice(0, held)));
    sizes.slice(0, held) *= ratio.nan_to_num(1, 1).clamp_min(1);
  }
  if (!(band.horizon > 0)) return {};
  const double reach =
      band.horizon / kKnots *
      std::max(1.0, kEpisodesPerQuantile / 2 / static_cast<double>(episodes.size()));
  std::vector<Tensor> widths;
  for (int64_t knot = 0; knot < kKnots; ++knot) {
    const auto near =
        (leads - band.horizon * static_cast<double>(knot) / (kKnots - 1)).abs() <= reach;
    widths.push_back(at::where(near, sizes, NAN).nanquantile(0.95, 0, false, "higher"));
  }
  band.widths = at::stack(widths);
  band.widths = at::where(band.widths.isnan(), sizes.nanquantile(0.95, 0), band.widths);
  return band;
}

ErrorBand ErrorBand::from_archive(const Archive& archive) {
  if (archive.tensors.empty()) return {};
  const auto& widths = archive.at("widths");
  // Earlier versions measured every width in the variable's own units.
  const auto logged =
      archive.tensors.contains("logged") ? archive.at("logged") : at::zeros_like(widths[0]);
  return {archive.texts.at("variables"), archive.number("horizon"), widths, logged == 1};
}

Archive ErrorBand::to_archive() const {
  if (empty()) return {};
  Archive archive{{{"widths", widths}, {"logged", logged.to(at::kDouble)}},
                  {{"variables", variables}}};
  archive.set("horizon", horizon);
  return archive;
}

Tensor ErrorBand::sizes_of(const Observations& observations, const Tensor& misses) const {
  const auto ratios = (1 + misses / observations.values).clamp_min(kSmallestRatio);
  return at::where(logged, ratios.log(), misses).abs();
}

std::pair<Tensor, Tensor> ErrorBand::edges(const Timeline& timeline, const Tensor& centres) const {
  const auto reach = half_widths(timeline);
  const auto positive = centres.clamp_min(0);
  return {at::where(logged, positive / reach.exp(), centres - reach),
          at::where(logged, positive * reach.exp(), centres + reach)};
}

Tensor ErrorBand::half_widths(const Timeline& timeline) const {
  const auto last = static_cast<double>(widths.size(0) - 1);
  const auto position = lead_times(timeline) * (last / horizon);
  const auto before = position.floor().clamp_max(last - 1);
  const auto knots = before.squeeze(1).to(at::kLong);
  const auto between = at::lerp(widths.index_select(0, knots), widths.index_select(0, knots + 1),
                                (position - before).clamp_max(1));
  return at::where(position <= last + 1, between, NAN);
}

}  // namespace odeon
