#include "odeon/apps/console.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numbers>
#include <ranges>
#include <utility>

#include "odeon/apps/verdict_rows.h"
#include "odeon/core/data/column_groups.h"

namespace odeon {
namespace {

constexpr size_t kListedValues = 20;

std::string with_unit(const System& system, const std::string& column, double value) {
  const auto& states = system.info().states;
  const auto state = std::ranges::find(states, vector_name(column), &Quantity::name);
  const auto unit = state == states.end() || state->unit.empty() ? "" : " " + state->unit;
  return fmt::format(
      "{} {:.3g}{}{}", column, value, unit,
      unit == " rad" ? fmt::format(" ({:.3g} degrees)", value * 180 / std::numbers::pi) : "");
}

std::string with_error(double value, double error) {
  return std::isfinite(error) ? fmt::format("{:.6g} +/- {:.2g}", value, error)
                              : fmt::format("{:.6g}", value);
}

std::string estimate_text(const Estimate& estimate) {
  return with_error(estimate.value, estimate.standard_error) +
         (estimate.unidentifiable ? ", which the data cannot identify" : "");
}

std::string vector_text(std::span<const Estimate> elements) {
  const auto [low, high] = std::ranges::minmax_element(elements, {}, &Estimate::value);
  const auto blind = std::ranges::count(elements, true, &Estimate::unidentifiable);
  return fmt::format("{} values from {:.6g} to {:.6g}, in metrics.json{}", elements.size(),
                     low->value, high->value,
                     blind == 0 ? "" : fmt::format("; the data cannot identify {} of them", blind));
}

std::string events_text(const Assessment& assessment) {
  const auto& firings = assessment.firings;
  auto text = fmt::format("{} in events.csv", firings.size());
  const auto stops = std::ranges::count(firings, true, &Firing::stops);
  if (stops == 0) return text;
  const auto& first = *std::ranges::find(firings, true, &Firing::stops);
  text += fmt::format("; '{}' stops an episode at t = {:.7g}", first.event, first.time);
  return stops == 1 ? text : fmt::format("{}, and {} more stop", text, stops - 1);
}

}  // namespace

void ProgressBar::show(const std::string& stage, double share, std::optional<double> loss) {
  if (stage != stage_) end_line();
  stage_ = stage;
  constexpr size_t kCells = 24;
  line_ =
      fmt::format("[{:.<{}}] {:3.0f}%  {}{}", std::string(static_cast<size_t>(share * kCells), '#'),
                  kCells, 100 * share, loss ? fmt::format("loss {:.3e}  ", *loss) : "", stage);
  if (clock_.seconds() - last_drawn_ < (redraws_ ? 0.1 : 5)) return;
  last_drawn_ = clock_.seconds();
  output().progress(line_ + (redraws_ ? '\r' : '\n'));
}

void ProgressBar::end_line() {
  if (!line_.empty()) output().progress(std::exchange(line_, {}) + '\n');
}

std::vector<std::pair<std::string, std::string>> summary_rows(const RunSummary& run) {
  std::vector<std::pair<std::string, std::string>> rows;
  for (const auto& trained : run.trainings) {
    const auto& training = trained.training;
    rows.emplace_back("training",
                      fmt::format("{} iterations in {:.3g} s, stopped by {}", training.iterations,
                                  training.seconds, training.stop_reason));
  }
  rows.emplace_back("backend", fmt::format("{}, {:.2g} s to compile", run.execution.describe(),
                                           run.execution.record->compile_seconds));
  if (run.assessment.method == "windows") {
    rows.emplace_back("windows", std::to_string(run.assessment.steps));
  } else if (!run.assessment.method.empty()) {
    rows.emplace_back("solver",
                      fmt::format("{}, {} steps", run.assessment.method, run.assessment.steps));
  }
  if (!run.assessment.firings.empty()) rows.emplace_back("events", events_text(run.assessment));
  const auto estimates = run.estimates();
  const auto only_node = run.problem.nodes() == 1 ? run.problem.outputs->nodes->front().name : "";
  const auto fitted = group_estimates(estimates);
  for (const auto elements : fitted | std::views::take(kListedValues)) {
    const auto& owner = elements[0].owner;
    const auto name = elements.size() > 1 ? vector_name(elements[0].name) : elements[0].name;
    rows.emplace_back(
        owner.empty() || owner == only_node ? name : fmt::format("{} of {}", name, owner),
        elements.size() > 1 ? vector_text(elements) : estimate_text(elements[0]));
  }
  if (fitted.size() > kListedValues)
    rows.emplace_back("", fmt::format("{} more in metrics.json", fitted.size() - kListedValues));
  const auto populations = run.populations();
  for (const auto& population : populations | std::views::take(kListedValues)) {
    rows.emplace_back(
        "population of " + population.name,
        fmt::format("centre {}, spread {:.3g}",
                    with_error(population.centre, population.standard_error), population.spread));
  }
  for (const auto& errors : run.assessment.errors) {
    std::vector<std::string> parts;
    const auto groups = group_columns(errors.variables);
    for (const auto& group : groups | std::views::take(kListedValues)) {
      parts.push_back(
          with_unit(*run.problem.system, group.name, pooled_rms(group, errors.rmse)) +
          (group.is_long() ? fmt::format(" over {} elements", group.columns.size()) : ""));
    }
    rows.emplace_back(errors.against == "solver" ? "RMSE vs solver" : errors.against + " RMSE",
                      fmt::format("{}", fmt::join(parts, ", ")));
  }
  for (const auto& row : run.held_out.rows | std::views::take(kListedValues)) {
    if (!row.node.empty()) break;
    for (const auto& [label, rmse] :
         {std::pair("persistence", row.persistence), std::pair("physics only", row.physics_only)}) {
      if (!std::isnan(rmse))
        rows.emplace_back(label, fmt::format("{} on the {} data",
                                             with_unit(*run.problem.system, row.variable, rmse),
                                             name_of(run.held_out.role)));
    }
    if (!std::isnan(row.coverage))
      rows.emplace_back("95 % band",
                        fmt::format("holds {:.1f} % of the {} data of {}", 100 * row.coverage,
                                    name_of(run.held_out.role), row.variable));
  }
  if (const auto& errors = run.assessment.relative_errors; !errors.empty()) {
    rows.emplace_back("relative error",
                      fmt::format("{:.2g} for the worst state", std::ranges::max(errors)));
  }
  std::ranges::move(verdict_rows(run), std::back_inserter(rows));
  return rows;
}

void print_rows(const std::vector<std::pair<std::string, std::string>>& rows) {
  size_t width = 0;
  for (const auto& [label, text] : rows) width = std::max(width, label.size());
  std::string lines;
  for (const auto& [label, text] : rows) lines += fmt::format("{:<{}}  {}\n", label, width, text);
  output().results(lines);
}

}  // namespace odeon
