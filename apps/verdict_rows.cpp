#include "odeon/apps/verdict_rows.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "odeon/core/data/column_groups.h"

namespace odeon {
namespace {

constexpr size_t kListedVariables = 20;
constexpr size_t kListedOutliers = 5;

std::string fit_text(const VariableFit& fit) {
  auto text = fmt::format("residual {:.3g}", fit.residual);
  if (!std::isnan(fit.noise)) text += fmt::format(", noise {:.3g}", fit.noise);
  // Rounded down, so that only an exact fit reads as 100 %.
  if (fit.explained > 0)
    text += fmt::format(", {:g} % explained", std::floor(1e4 * fit.explained + 1e-6) / 100);
  if (fit.explained <= 0) text += ", no better than a constant";
  if (fit.has_structure)
    text += fmt::format("; structure is left (correlation {:.2g})", fit.correlation);
  if (fit.noise_is_proportional) text += "; the noise grows with the signal";
  return text;
}

std::string outlier_text(const Outlier& outlier, const Problem& problem) {
  return fmt::format("{}{} at {} is {:.4g}, where the model has {:.4g}", outlier.variable,
                     problem.nodes() > 1 ? " of node " + outlier.node : "",
                     time_text(problem, outlier.time), outlier.observed, outlier.predicted);
}

std::string gain_text(const LearnedGain& gain) {
  constexpr std::array kActions{"kept", "shrunk", "switched off"};
  const auto physics = std::isfinite(gain.physics_error)
                           ? fmt::format("{:.3g} with the physics alone", gain.physics_error)
                           : "the physics alone cannot be solved";
  return fmt::format("{}: the relative error on data held back is {:.3g}, and {}",
                     kActions.at(static_cast<size_t>(gain.action)), gain.model_error, physics);
}

}  // namespace

std::string time_text(const Problem& problem, double time) {
  return problem.clock ? problem.clock->text(time) : fmt::format("t = {:.10g}", time);
}

std::vector<std::pair<std::string, std::string>> verdict_rows(const RunSummary& run) {
  const auto* verdict = run.verdict();
  if (verdict == nullptr) return {};
  std::vector<std::pair<std::string, std::string>> rows{{"verdict", verdict->summary}};
  const auto mention_rest = [&](size_t count, size_t listed) {
    if (count > listed)
      rows.emplace_back("", fmt::format("{} more in metrics.json", count - listed));
  };
  const auto& observed = run.problem.observations.variables;
  for (const auto& fit : verdict->variables | std::views::take(kListedVariables)) {
    const bool is_logged = std::ranges::any_of(observed, [&](const Observed& variable) {
      return variable.transform == Transform::Log &&
             (variable.name == fit.name || vector_name(variable.name) == fit.name);
    });
    rows.emplace_back(fmt::format("fit of {}{}", is_logged ? "log " : "", fit.name), fit_text(fit));
  }
  mention_rest(verdict->variables.size(), kListedVariables);
  for (const auto& outlier : verdict->outliers | std::views::take(kListedOutliers))
    rows.emplace_back("outlier", outlier_text(outlier, run.problem));
  mention_rest(verdict->outliers.size(), kListedOutliers);
  if (verdict->starts > 1) rows.emplace_back("starts", fmt::format("{} tried", verdict->starts));
  if (verdict->segments > 0) {
    rows.emplace_back("segments", fmt::format("{} with starts of their own, as one shot cannot "
                                              "follow the data",
                                              verdict->segments));
  }
  if (const auto& gain = verdict->gain) rows.emplace_back("learned terms", gain_text(*gain));
  return rows;
}

}  // namespace odeon
