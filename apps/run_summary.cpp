#include "odeon/apps/run_summary.h"

#include <algorithm>
#include <utility>

#include "odeon/core/data/column_groups.h"
#include "odeon/core/warnings.h"

namespace odeon {
namespace {

/// One value, from what each member of an ensemble makes of it.
Estimate combine_members(const std::vector<Estimate>& members, bool has_networks) {
  const auto count = static_cast<double>(members.size());
  double mean = 0;
  for (const auto& member : members) mean += member.value / count;
  double variance = 0;
  double error_squares = 0;
  double finite_errors = 0;
  for (const auto& member : members) {
    variance += std::pow(member.value - mean, 2) / (count - 1);
    if (!std::isfinite(member.standard_error)) continue;
    error_squares += std::pow(member.standard_error, 2);
    ++finite_errors;
  }
  double error = std::sqrt(variance);
  if (finite_errors > 0) {
    // Each member fits reweighted data, which adds 1/K of the variance to their mean.
    const double linearised = std::sqrt((1 + 1 / count) * error_squares / finite_errors);
    error = has_networks ? std::max(error, linearised) : linearised;
  } else if (std::ranges::contains(members, INFINITY, &Estimate::standard_error)) {
    error = INFINITY;
  }
  const auto blind = std::ranges::count(members, true, &Estimate::unidentifiable);
  return {members[0].name, members[0].owner, mean, error, 2 * blind >= std::ssize(members)};
}

}  // namespace

std::vector<Estimate> RunSummary::estimates() const {
  std::vector<std::vector<Estimate>> of_members;
  for (size_t k = 0; k < models.size(); ++k)
    of_members.push_back(trainings.empty() ? estimates_of(*models[k]) : trainings[k].estimates);
  if (models.size() == 1) return of_members[0];
  std::vector<Estimate> combined;
  for (size_t i = 0; i < of_members[0].size(); ++i) {
    std::vector<Estimate> members;
    for (const auto& all : of_members) members.push_back(all.at(i));
    combined.push_back(combine_members(members, !models[0]->terms().empty()));
  }
  return combined;
}

std::vector<Population> RunSummary::populations() const {
  if (trainings.empty()) return {};
  auto combined = trainings[0].populations;
  for (auto& population : combined) {
    std::vector<Estimate> centres;
    double spreads = 0;
    for (const auto& trained : trainings) {
      const auto own = std::ranges::find(trained.populations, population.name, &Population::name);
      if (own == trained.populations.end()) continue;
      centres.push_back({own->name, "", own->centre, own->standard_error});
      spreads += own->spread;
    }
    if (centres.size() == 1) continue;
    const auto centre = combine_members(centres, !models[0]->terms().empty());
    population = {centre.name, centre.value, centre.standard_error,
                  spreads / static_cast<double>(centres.size())};
  }
  return combined;
}

const Verdict* worst_verdict(const std::vector<Trained>& trainings) {
  const Verdict* worst = nullptr;
  for (const auto& trained : trainings) {
    const auto& own = trained.verdict;
    if (own && (worst == nullptr || own->grade > worst->grade)) worst = &*own;
  }
  return worst;
}

const Verdict* RunSummary::verdict() const { return worst_verdict(trainings); }

std::vector<std::string> RunSummary::warnings() const {
  auto own = assessment.warnings;
  if (const auto* worst = verdict()) std::ranges::copy(worst->warnings, std::back_inserter(own));
  return logged_warnings(own);
}

std::string RunSummary::failures() const {
  const auto* worst = verdict();
  if (worst == nullptr || worst->grade != Verdict::Grade::Failed) return assessment.failures;
  return assessment.failures.empty() ? worst->summary : worst->summary + "\n" + assessment.failures;
}

std::vector<std::span<const Estimate>> group_estimates(const std::vector<Estimate>& estimates) {
  std::vector<std::span<const Estimate>> groups;
  for (auto first = estimates.begin(); first != estimates.end();) {
    const auto end = std::find_if(first, estimates.end(), [&](const Estimate& other) {
      return other.owner != first->owner || vector_name(other.name) != vector_name(first->name);
    });
    const auto length = std::cmp_greater(end - first, kLongestListedVector) ? end - first : 1;
    for (; first != end; first += length) groups.emplace_back(first, first + length);
  }
  return groups;
}

}  // namespace odeon
