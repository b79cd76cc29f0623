#include "odeon/trainers/misses.h"

#include <algorithm>
#include <array>
#include <map>

namespace odeon {
namespace {

/// The median size of a normal variable, in standard deviations.
constexpr double kMedianSize = 0.6745;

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

/// The size of each node's noise, by second differences, so that a node that is badly fitted does
/// not pass for a noisy one. Those that outliers cause are left out, and so are short records.
std::map<int64_t, double> node_sizes(const Misses& misses) {
  std::map<int64_t, std::vector<double>> differences;
  for (size_t i = 2; i < misses.size(); ++i) {
    if (misses[i].run != misses[i - 2].run) continue;
    differences[misses[i].node].push_back(
        std::abs(misses[i].scaled() - 2 * misses[i - 1].scaled() + misses[i - 2].scaled()));
  }
  std::map<int64_t, double> sizes;
  for (auto& [node, own] : differences) {
    const double most = 4 * median_of(own) / kMedianSize;
    std::erase_if(own, [&](double difference) { return difference > most; });
    if (std::ssize(own) < kFewestToJudge || !(most > 0)) continue;
    double squares = 0;
    for (const double difference : own) squares += difference * difference;
    sizes[node] = std::sqrt(squares / static_cast<double>(own.size()));
  }
  return sizes;
}

/// Gives the number of sizes that it had to estimate for nodes.
int64_t apply_shape(const NoiseShape& shape, Misses& misses) {
  for (auto& miss : misses) {
    const double squares = shape.floor * shape.floor + miss.predicted * miss.predicted;
    miss.shape = std::isinf(shape.floor) ? 1 : std::sqrt(squares);
  }
  if (!shape.differs_by_node) return 0;
  const auto sizes = node_sizes(misses);
  if (sizes.empty()) return 0;
  std::vector<double> all;
  for (const auto& [node, size] : sizes) all.push_back(size);
  const double usual = median_of(all);
  for (auto& miss : misses) {
    const auto own = sizes.find(miss.node);
    if (own != sizes.end()) miss.shape *= own->second / usual;
  }
  return std::ssize(sizes);
}

/// Loggers write such values for hours on end, so their neighbours do not give them away.
bool is_code_for_missing(double value) {
  constexpr std::array kCodes{999.0,    999.9,   9999.0,  9999.9, 99999.0,
                              999999.0, 32767.0, 32768.0, 65535.0};
  return std::ranges::contains(kCodes, std::abs(value)) || std::abs(value) >= 1e30;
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

}  // namespace

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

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

NoiseShape choose_shape(Misses& misses, const std::vector<double>& floors) {
  // Chi-squared with one degree of freedom passes this once in a thousand times, one-sided.
  constexpr double kClearEvidence = 9.5;
  constexpr double kCostOfNode = 2.5;
  constexpr size_t kEnough = 4096;
  // Of many, stretches of 64 from all over stand for the rest.
  Misses sample;
  for (size_t i = 0; i < misses.size(); ++i) {
    if (!misses[i].is_outlier && i / 64 % (1 + misses.size() / kEnough) == 0)
      sample.push_back(misses[i]);
  }
  const double level = rms_over(sample, &Miss::predicted);
  const bool has_nodes =
      std::ranges::any_of(sample, [&](const Miss& own) { return own.node != sample[0].node; });
  NoiseShape chosen;
  double least = INFINITY;
  for (const bool by_node : {false, true}) {
    if (by_node && !has_nodes) break;
    for (const double floor : floors) {
      const NoiseShape shape{level > 0 ? floor * level : INFINITY, by_node};
      const auto nodes = static_cast<double>(apply_shape(shape, sample));
      const double terms = (std::isinf(shape.floor) ? 0 : 1) + (by_node ? 1 : 0);
      const double cost = deviance_of(sample) + kClearEvidence * terms + kCostOfNode * nodes;
      if (cost < least) std::tie(least, chosen) = std::pair(cost, shape);
    }
  }
  apply_shape(chosen, misses);
  return chosen;
}

bool mark_outliers(Misses& misses) {
  constexpr int64_t kReach = 6;
  constexpr double kLeastOutlier = 1e-3;  // Of the spread of the data.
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
  bool has_codes = false;
  for (int64_t i = 0; i < std::ssize(misses); ++i) {
    if (!(sizes[i] > overall && std::abs(misses[i].raw()) > least)) continue;
    if (is_code_for_missing(misses[i].observed)) {
      misses[i].is_outlier = has_codes = true;
      continue;
    }
    auto around = neighbours_of(misses, i, kReach);
    if (around.size() < 2) continue;
    const double centre = median_of(around);
    const double distance = std::abs(misses[i].scaled() - centre);
    for (auto& value : around) value = std::abs(value - centre);
    if (distance > overall && distance > limit * median_of(around) / kMedianSize)
      found.push_back(&misses[i]);
  }
  // Where most residuals are exactly zero, as at rest, the others are the signal.
  if (static_cast<double>(found.size()) > kMostShare * count) return has_codes;
  for (auto* miss : found) miss->is_outlier = true;
  return has_codes || !found.empty();
}

}  // namespace odeon
