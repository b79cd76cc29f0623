#include "odeon/apps/node_scores.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "odeon/core/data/column_groups.h"

namespace odeon {
namespace {

constexpr size_t kListedScores = 12;

/// For each node, its samples of the last role that it has.
std::vector<std::vector<int64_t>> samples_of_last_role(const Observations& observations) {
  const auto& timeline = *observations.timeline;
  std::vector<std::vector<int64_t>> samples(timeline.nodes->size());
  for (int64_t sample = 0; const auto episode : timeline.episode_of_samples()) {
    auto& own = samples[timeline.episodes[episode].node];
    const auto role = observations.roles[sample];
    if (!own.empty() && role > observations.roles[own[0]]) own.clear();
    if (own.empty() || role == observations.roles[own[0]]) own.push_back(sample);
    ++sample;
  }
  return samples;
}

}  // namespace

std::vector<NodeScore> score_nodes(const Problem& problem, const Assessment& assessment,
                                   bool all_are_new) {
  const auto& observations = problem.observations;
  const auto& nodes = *problem.outputs->nodes;
  const bool has_names = nodes.size() > 1 || nodes[0].name != "0";
  const bool has_held_out =
      std::ranges::any_of(observations.roles, [](Role role) { return role != Role::Train; });
  if (observations.empty() || !has_names || !(has_held_out || all_are_new)) return {};
  const auto variables = group_columns(observations.names());
  const auto observed = observations.values.accessor<double, 2>();
  const auto misses = assessment.misses.accessor<double, 2>();
  std::vector<NodeScore> scores;
  for (size_t node = 0; const auto& samples : samples_of_last_role(observations)) {
    const auto& name = nodes[node++].name;
    if (samples.empty()) continue;
    const auto role = observations.roles[samples[0]];
    if (role == Role::Train && has_held_out) continue;
    auto& score = scores.emplace_back(name, has_held_out ? name_of(role) : "data");
    for (const auto& variable : variables) {
      double squares = 0;
      double count = 0;
      for (const auto [sample, column] : std::views::cartesian_product(samples, variable.columns)) {
        if (std::isnan(observed[sample][column])) continue;
        squares += std::pow(misses[sample][column], 2);
        ++count;
      }
      if (count > 0) score.rmse.emplace_back(variable.name, std::sqrt(squares / count));
    }
  }
  return scores;
}

std::vector<std::pair<std::string, std::string>> score_rows(std::vector<NodeScore> scores) {
  const auto worst_first = [](const NodeScore& score) {
    const double first = score.rmse.empty() ? 0 : score.rmse[0].second;
    return std::isnan(first) ? -INFINITY : -first;  // NaN is a node that failed.
  };
  if (scores.size() > kListedScores) std::ranges::stable_sort(scores, {}, worst_first);
  std::vector<std::pair<std::string, std::string>> rows;
  for (const auto& [node, against, rmse] : scores | std::views::take(kListedScores)) {
    std::vector<std::string> parts;
    for (const auto& [variable, error] : rmse | std::views::take(kListedScores))
      parts.push_back(fmt::format("{} {:.3g}", variable, error));
    rows.emplace_back(fmt::format("{} RMSE of {}", against, excerpt(node)),
                      fmt::to_string(fmt::join(parts, ", ")));
  }
  if (scores.size() > kListedScores) {
    rows.emplace_back("", fmt::format("those are the worst nodes; {} more are in metrics.json",
                                      scores.size() - kListedScores));
  }
  return rows;
}

}  // namespace odeon
