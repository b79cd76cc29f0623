#include "odeon/trainers/noise.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "odeon/core/data/column_groups.h"
#include "odeon/trainers/misses.h"

namespace odeon {
namespace {

/// Residuals below this share of the spread are the solver's and the optimiser's tolerances.
constexpr double kExactShare = 1e-5;
/// A needless search costs only time, so a weaker sign of structure than for the verdict is enough.
constexpr double kSuspicious = 1.8;

Misses gather_misses(const Comparison& comparison, const std::vector<int64_t>& columns) {
  const auto observed = comparison.observed.accessor<double, 2>();
  const auto predicted = comparison.predicted.accessor<double, 2>();
  const auto episodes = comparison.episodes.accessor<int64_t, 1>();
  const auto nodes = comparison.nodes.accessor<int64_t, 1>();
  const auto width = observed.size(1);
  Misses misses;
  misses.reserve(columns.size() * observed.size(0));
  for (const auto k : columns) {
    for (int64_t i = 0; i < observed.size(0); ++i) {
      if (std::isnan(observed[i][k])) continue;
      misses.push_back(
          {i * width + k, nodes[i], episodes[i] * width + k, observed[i][k], predicted[i][k]});
    }
  }
  return misses;
}

/// Constant data have none, and a fit to them is judged by a hundredth of their size.
double spread_of(const Misses& misses) {
  const double mean = mean_over(misses, &Miss::observed);
  const double spread = rms_over(misses, [&](const Miss& miss) { return miss.observed - mean; });
  if (spread > 1e-12 * std::abs(mean)) return spread;
  return 0.01 * (std::abs(mean) > 0 ? std::abs(mean) : 1);
}

/// Summed until the correlation is lost in its own noise. Errors of real models persist for hours,
/// so the lags grow geometrically, and each stands for those that it skips.
double persistence_of(const Misses& misses) {
  const auto count = static_cast<double>(misses.size());
  double time = 1;
  for (size_t lag = 1, stride = 1; lag < misses.size(); stride = 1 + lag / 4, lag += stride) {
    const auto [correlation, pairs] = correlation_at(misses, lag);
    const double tapered = correlation * static_cast<double>(pairs) / count;
    if (!(tapered > 2 * std::sqrt(time / count))) break;
    time += 2 * tapered * static_cast<double>(stride);
  }
  return time;
}

/// Second differences leave a smooth misfit small, and have six times the variance of white noise.
double roughness_of(const Misses& misses) {
  double squares = 0;
  int64_t count = 0;
  for (size_t i = 2; i < misses.size(); ++i) {
    if (misses[i].run != misses[i - 2].run) continue;
    squares += std::pow(misses[i].raw() - 2 * misses[i - 1].raw() + misses[i - 2].raw(), 2);
    ++count;
  }
  return count + 2 < kFewestToJudge ? NAN : std::sqrt(squares / 6 / static_cast<double>(count));
}

/// The choices for NoiseShape::floor.
std::vector<double> floors_for(const Observed& observed, int64_t count) {
  if (observed.noise == Noise::Proportional) return {1e-5, 1e-4, 1e-3, 1e-2, 0.1};
  if (observed.noise == Noise::Constant || observed.transform == Transform::Log ||
      count < kFewestToJudge)
    return {INFINITY};
  return {INFINITY, 1e-3, 1e-2, 0.03, 0.1, 0.3, 1, 2};
}

void write_sizes(const Misses& misses, const Tensor& sizes, const Tensor& outliers) {
  const auto counted = [](const Miss& miss) { return miss.is_outlier ? 0.0 : 1.0; };
  const double size =
      rms_over(misses, [&](const Miss& miss) { return counted(miss) * miss.scaled(); }) /
      std::sqrt(mean_over(misses, counted));
  auto* all_sizes = sizes.data_ptr<double>();
  auto* all_outliers = outliers.data_ptr<bool>();
  for (const auto& miss : misses) {
    all_sizes[miss.position] = size * miss.shape;
    all_outliers[miss.position] = miss.is_outlier;
  }
}

VariableNoise describe_noise(const ColumnGroup& group, Misses misses) {
  /// One-sided, so independent noise passes it once in a thousand times.
  constexpr double kSignificant = 3.1;
  const double spread_with_outliers = spread_of(misses);
  std::erase_if(misses, [](const Miss& miss) { return miss.is_outlier; });
  VariableNoise noise{.fit = {.name = group.name, .residual = rms_over(misses, &Miss::raw)},
                      .columns = group.columns,
                      .count = std::ssize(misses),
                      .spread = spread_of(misses),
                      .spread_with_outliers = spread_with_outliers};
  auto& fit = noise.fit;
  fit.explained = 1 - std::pow(fit.residual / noise.spread, 2);
  const auto [correlation, pairs] = correlation_at(misses, 1);
  if (pairs + 1 < kFewestToJudge) return noise;
  fit.noise = std::min(roughness_of(misses), fit.residual);
  fit.correlation = correlation;
  noise.significance = std::atanh(correlation) * std::sqrt(static_cast<double>(pairs));
  noise.persistence = persistence_of(misses);
  fit.has_structure = noise.significance > kSignificant && !noise.is_exact();
  return noise;
}

}  // namespace

bool VariableNoise::is_exact() const { return fit.residual <= kExactShare * spread; }

bool VariableNoise::is_near_noise() const {
  // Autoregressive noise with a correlation of 0.9 is this much larger than its rough part.
  constexpr double kMostRatio = 4;
  return is_exact() || fit.residual <= kMostRatio * fit.noise;
}

NoiseModel::NoiseModel(const Comparison& comparison, const std::vector<Observed>& observed)
    : sizes(at::zeros(comparison.observed.sizes(), at::kDouble)),
      outliers(at::zeros(comparison.observed.sizes(), at::kBool)) {
  std::vector<std::string> names;
  std::ranges::transform(observed, std::back_inserter(names), &Observed::name);
  for (const auto& group : group_columns(names)) {
    auto all = gather_misses(comparison, group.columns);
    if (all.empty()) continue;
    const auto& options = observed[group.columns[0]];
    const auto floors = floors_for(options, std::ssize(all));
    auto shape = choose_shape(all, floors);
    // An outlier can pass for noise that grows, and that for outliers, so each gets a second look.
    if (mark_outliers(all)) {
      shape = choose_shape(all, floors);
      mark_outliers(all);
    }
    write_sizes(all, sizes, outliers);
    auto& noise = variables.emplace_back(describe_noise(group, std::move(all)));
    noise.fit.noise_is_proportional =
        std::isfinite(shape.floor) && (options.noise == Noise::Proportional || !noise.is_exact());
    noise.is_uneven =
        noise.fit.noise_is_proportional || (shape.differs_by_node && !noise.is_exact());
  }
  const auto is_followed = [](const VariableNoise& own) { return own.fit.explained > 0.9; };
  for (auto& own : variables) {
    own.is_steady = std::abs(own.fit.explained) < 0.5 && own.significance < kSuspicious &&
                    own.is_near_noise() && std::ranges::any_of(variables, is_followed);
  }
}

double NoiseModel::explained() const {
  double sum = 0;
  double count = 0;
  for (const auto& variable : variables) {
    if (variable.is_steady) continue;
    sum += variable.fit.explained;
    ++count;
  }
  return sum / count;
}

bool NoiseModel::has_structure() const {
  return std::ranges::any_of(variables, [](const auto& own) { return own.fit.has_structure; });
}

bool NoiseModel::is_near_noise() const {
  return std::ranges::all_of(variables, &VariableNoise::is_near_noise);
}

bool NoiseModel::is_exact() const {
  return std::ranges::all_of(variables, &VariableNoise::is_exact);
}

bool NoiseModel::is_likelier_than(const NoiseModel& other) const {
  // An outlier is as unlikely as a residual of 4.5 standard deviations.
  constexpr double kCostOfOutlier = 10;
  constexpr double kLeastGain = 0.05;
  if (is_exact() != other.is_exact()) return is_exact();
  const auto counted = (sizes > 0) & (other.sizes > 0);
  const auto gain = (other.sizes / sizes).masked_select(counted).log().sum() +
                    kCostOfOutlier * (other.outliers.sum() - outliers.sum());
  return gain.item<double>() > kLeastGain;
}

bool NoiseModel::leaves_doubt() const {
  constexpr int64_t kEnoughToShowStructure = 25;
  return std::ranges::any_of(variables, [](const VariableNoise& own) {
    // A misfit that changes as fast as the samples looks like noise, but it is large.
    const double least_explained = own.count < kEnoughToShowStructure ? 0.998 : 0.8;
    return !own.is_exact() && !own.is_steady &&
           (own.significance > kSuspicious || !(own.fit.explained > least_explained));
  });
}

}  // namespace odeon
