#include "odeon/trainers/noise.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "odeon/core/data/column_groups.h"

namespace odeon {
namespace {

/// Residuals below this share of the spread are the solver's and the optimiser's tolerances.
constexpr double kExactShare = 1e-5;
/// No residual below this share of the spread is an outlier.
constexpr double kLeastOutlier = 1e-3;
constexpr int64_t kFewestToJudge = 8;
/// The median size of a normal variable, in standard deviations.
constexpr double kMedianSize = 0.6745;

/// One observation of a variable. They lie in order of column, episode and time.
struct Miss {
  int64_t position;  ///< In `[samples, columns]`.
  int64_t run;       ///< The same for neighbours in time.
  double observed;
  double predicted;
  double shape = 1;  ///< Proportional to the size of its noise.
  bool is_outlier = false;

  double raw() const { return predicted - observed; }
  double scaled() const { return raw() / shape; }
};
using Misses = std::vector<Miss>;

Misses gather_misses(const Comparison& comparison, const std::vector<int64_t>& columns) {
  const auto observed = comparison.observed.accessor<double, 2>();
  const auto predicted = comparison.predicted.accessor<double, 2>();
  const auto episodes = comparison.episodes.accessor<int64_t, 1>();
  const auto width = observed.size(1);
  Misses misses;
  misses.reserve(columns.size() * observed.size(0));
  for (const auto k : columns) {
    for (int64_t i = 0; i < observed.size(0); ++i) {
      if (std::isnan(observed[i][k])) continue;
      misses.push_back({i * width + k, episodes[i] * width + k, observed[i][k], predicted[i][k]});
    }
  }
  return misses;
}

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

template <class Value>
double mean_over(const Misses& misses, Value value) {
  double sum = 0;
  for (const auto& miss : misses) sum += std::invoke(value, miss);
  return sum / static_cast<double>(misses.size());
}

template <class Value>
double rms_over(const Misses& misses, Value value) {
  return std::sqrt(mean_over(misses, [&](const Miss& miss) {
    const double own = std::invoke(value, miss);
    return own * own;
  }));
}

/// Constant data have none, and a fit to them is judged by a hundredth of their size.
double spread_of(const Misses& misses) {
  const double mean = mean_over(misses, &Miss::observed);
  const double spread = rms_over(misses, [&](const Miss& miss) { return miss.observed - mean; });
  if (spread > 1e-12 * std::abs(mean)) return spread;
  return 0.01 * (std::abs(mean) > 0 ? std::abs(mean) : 1);
}

/// The correlation of the scaled residuals that lie `lag` apart, and how many pairs there are.
std::pair<double, int64_t> correlation_at(const Misses& misses, size_t lag) {
  double products = 0;
  double squares = 0;
  int64_t pairs = 0;
  for (size_t i = lag; i < misses.size(); ++i) {
    if (misses[i].run != misses[i - lag].run) continue;
    const double later = misses[i].scaled();
    const double earlier = misses[i - lag].scaled();
    products += later * earlier;
    squares += (later * later + earlier * earlier) / 2;
    ++pairs;
  }
  return {squares > 0 ? products / squares : 0, pairs};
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

/// Minus twice the log-likelihood of first-order autoregressive noise of the present shape. Exact
/// zeros, as at a known start, would favour any shape that vanishes there.
double deviance_of(const Misses& misses) {
  const double correlation = std::max(correlation_at(misses, 1).first, 0.0);
  double squares = 0;
  double logarithms = 0;
  double count = 0;
  for (size_t i = 0; i < misses.size(); ++i) {
    if (misses[i].raw() == 0) continue;
    const bool follows = i > 0 && misses[i - 1].run == misses[i].run;
    const double fresh = misses[i].scaled() - (follows ? correlation * misses[i - 1].scaled() : 0);
    squares += fresh * fresh * (follows ? 1 : 1 - correlation * correlation);
    logarithms += 2 * std::log(misses[i].shape);
    ++count;
  }
  return count * std::log(squares) + logarithms;
}

/// Sets each shape to sqrt(floor^2 + prediction^2) with the likeliest floor, or to 1. Tells which.
bool choose_shape(Misses& misses, bool is_demanded) {
  /// Chi-squared with one degree of freedom passes this once in a thousand times, one-sided.
  constexpr double kClearEvidence = 9.5;
  constexpr size_t kEnough = 4096;
  const auto apply = [](Misses& some, double floor) {
    for (auto& miss : some)
      miss.shape =
          std::isinf(floor) ? 1 : std::sqrt(floor * floor + miss.predicted * miss.predicted);
  };
  // Of many, stretches of 64 from all over stand for the rest.
  Misses sample;
  for (size_t i = 0; i < misses.size(); ++i) {
    if (!misses[i].is_outlier && i / 64 % (1 + misses.size() / kEnough) == 0)
      sample.push_back(misses[i]);
  }
  const double level = rms_over(sample, &Miss::predicted);
  double chosen = INFINITY;
  apply(sample, chosen);
  double least = is_demanded ? INFINITY : deviance_of(sample) - kClearEvidence;
  const auto floors = is_demanded ? std::vector{1e-5, 1e-4, 1e-3, 1e-2, 0.1}
                                  : std::vector{1e-3, 1e-2, 0.03, 0.1, 0.3, 1.0, 2.0};
  for (const double floor : floors) {
    apply(sample, floor * level);
    const double deviance = deviance_of(sample);
    if (level > 0 && deviance < least) std::tie(least, chosen) = std::pair(deviance, floor * level);
  }
  apply(misses, chosen);
  return !std::isinf(chosen);
}

/// The scaled residuals within `reach` of one, in its run and without itself.
std::vector<double> neighbours_of(const Misses& misses, int64_t centre, int64_t reach) {
  std::vector<double> found;
  const auto end = std::min(centre + reach + 1, std::ssize(misses));
  for (auto i = std::max<int64_t>(centre - reach, 0); i < end; ++i) {
    if (i != centre && misses[i].run == misses[centre].run) found.push_back(misses[i].scaled());
  }
  return found;
}

/// A Hampel filter. Tells whether it found any.
bool mark_outliers(Misses& misses) {
  constexpr int64_t kReach = 6;
  constexpr double kMostShare = 0.2;
  const auto count = static_cast<double>(misses.size());
  if (std::ssize(misses) < kFewestToJudge) return false;
  std::vector<double> sizes;
  std::vector<double> observed;
  for (auto& miss : misses) {
    miss.is_outlier = false;
    sizes.push_back(std::abs(miss.scaled()));
    observed.push_back(miss.observed);
  }
  const double usual_value = median_of(observed);
  for (auto& value : observed) value = std::abs(value - usual_value);
  const double least = kLeastOutlier * median_of(observed);
  // Normal noise passes it in about one record of a thousand. Few samples tell its size poorly.
  const double limit = std::sqrt(2 * std::log(200 * count)) * (1 + 12 / count);
  const double overall = limit * median_of(sizes) / kMedianSize;
  std::vector<Miss*> found;
  for (int64_t i = 0; i < std::ssize(misses); ++i) {
    if (!(sizes[i] > overall && std::abs(misses[i].raw()) > least)) continue;
    auto around = neighbours_of(misses, i, kReach);
    if (around.size() < 2) continue;
    const double centre = median_of(around);
    const double distance = std::abs(misses[i].scaled() - centre);
    for (auto& value : around) value = std::abs(value - centre);
    if (distance > overall && distance > limit * median_of(around) / kMedianSize)
      found.push_back(&misses[i]);
  }
  // Where most residuals are exactly zero, as at rest, the others are the signal.
  if (static_cast<double>(found.size()) > kMostShare * count) return false;
  for (auto* miss : found) miss->is_outlier = true;
  return !found.empty();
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
  /// One-sided, so independent noise passes it three times in a thousand.
  constexpr double kSignificant = 2.75;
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
    const bool is_demanded = options.noise == Noise::Proportional;
    const auto shape = [&] {
      const bool may_grow =
          options.transform == Transform::None && std::ssize(all) >= kFewestToJudge;
      return (is_demanded || may_grow) && choose_shape(all, is_demanded);
    };
    bool grows = shape();
    // An outlier can pass for noise that grows, and that for outliers, so each gets a second look.
    if (mark_outliers(all)) {
      grows = shape();
      mark_outliers(all);
    }
    write_sizes(all, sizes, outliers);
    auto& noise = variables.emplace_back(describe_noise(group, std::move(all)));
    noise.fit.noise_is_proportional = grows && (is_demanded || !noise.is_exact());
  }
}

double NoiseModel::explained() const {
  double sum = 0;
  for (const auto& variable : variables) sum += variable.fit.explained;
  return sum / static_cast<double>(variables.size());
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
  // A needless search costs only time, so a weaker sign than for the verdict is enough.
  constexpr double kSuspicious = 1.8;
  constexpr int64_t kEnoughToShowStructure = 25;
  return std::ranges::any_of(variables, [](const VariableNoise& own) {
    // A misfit that changes as fast as the samples looks like noise, but it is large.
    const double least_explained = own.count < kEnoughToShowStructure ? 0.998 : 0.8;
    return !own.is_exact() &&
           (own.significance > kSuspicious || !(own.fit.explained > least_explained));
  });
}

}  // namespace odeon
