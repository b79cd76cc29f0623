#pragma once

#include <span>
#include <string>
#include <vector>

#include "odeon/apps/held_out.h"
#include "odeon/apps/node_scores.h"

namespace odeon {

/// What a command did, as its files and its summary tell it.
struct RunSummary {
  std::string title;
  const Problem& problem;
  const Models& models;
  const Assessment& assessment;
  std::vector<Trained> trainings;  ///< One for each model, or none.
  Execution execution;
  HeldOut held_out;
  std::vector<NodeScore> node_scores;

  /// For an ensemble of K, the mean of its members' values. Their error is sqrt(1 + 1/K) times the
  /// root mean square of the members' own, or their spread if there are networks and that is more.
  std::vector<Estimate> estimates() const;
  /// For an ensemble, combined like the estimates.
  std::vector<Population> populations() const;
  /// Of the worst member; null if nothing was fitted to data.
  const Verdict* verdict() const;
  /// All that the command has warned of, and what the assessment and the verdict add, each once.
  std::vector<std::string> warnings() const;
  /// Why the command exits with status 1; empty if it does not.
  std::string failures() const;
};

/// Null if none has a verdict.
const Verdict* worst_verdict(const std::vector<Trained>& trainings);

/// The estimates by name and owner: one alone, or all the elements of a long vector.
std::vector<std::span<const Estimate>> group_estimates(const std::vector<Estimate>& estimates);

}  // namespace odeon
