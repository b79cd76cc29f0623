#include "odeon/apps/report/findings.h"

#include <ranges>

#include "odeon/apps/verdict_rows.h"
#include "odeon/core/data/column_groups.h"

namespace odeon {
namespace {

constexpr size_t kMostTableRows = 300;
constexpr size_t kMostCurveInputs = 3;
constexpr size_t kMostFittedVectors = 8;

std::string cell_of(double value, int digits = 3) {
  return std::isnan(value) ? "" : fmt::format("{:.{}g}", value, digits);
}

void keep_table(Table table, size_t rows, std::vector<Table>& tables) {
  if (rows > kMostTableRows)
    table.title += fmt::format(": the first {} of {} rows in metrics.json", kMostTableRows, rows);
  if (rows > 0) tables.push_back(std::move(table));
}

Table outlier_table(const Verdict& verdict, const Problem& problem) {
  Table table{"Outliers", {{"variable", "node", "time", "observed", "model"}}};
  for (const auto& outlier : verdict.outliers | std::views::take(kMostTableRows)) {
    table.rows.push_back({outlier.variable, outlier.node, time_text(problem, outlier.time),
                          cell_of(outlier.observed, 5), cell_of(outlier.predicted, 5)});
  }
  return table;
}

}  // namespace

std::vector<Table> finding_tables(const RunSummary& run) {
  std::vector<Table> tables;
  Table errors{
      fmt::format("RMSE on the {} data", name_of(run.held_out.role)),
      {{"node", "variable", "model", "persistence", "physics only", "inside the 95 % band"}}};
  for (const auto& row : run.held_out.rows | std::views::take(kMostTableRows)) {
    errors.rows.push_back(
        {row.node.empty() ? "all" : row.node, row.variable, cell_of(row.model),
         cell_of(row.persistence), cell_of(row.physics_only),
         std::isnan(row.coverage) ? "" : fmt::format("{:.1f} %", 100 * row.coverage)});
  }
  keep_table(errors, run.held_out.rows.size(), tables);

  Table fitted{"Fitted values", {{"name", "of", "value", "95 % interval"}}};
  const auto estimates = run.estimates();
  for (const auto& [name, owner, value, error, unidentifiable] :
       estimates | std::views::take(kMostTableRows)) {
    const auto& definitions = run.problem.system->definitions();
    const auto plain = vector_name(name);
    const auto* fit = definitions[definitions[plain].home == System::Home::State
                                      ? with_role(System::Role::Initial, plain)
                                      : plain]
                          .binding.as<Fit>();
    const double low =
        std::max(value - 1.96 * error, fit == nullptr ? -INFINITY : fit->min.value_or(-INFINITY));
    const double high =
        std::min(value + 1.96 * error, fit == nullptr ? INFINITY : fit->max.value_or(INFINITY));
    auto interval = std::isfinite(error) ? fmt::format("{:.5g} to {:.5g}", low, high) : "";
    if (unidentifiable)
      interval +=
          interval.empty() ? "the data cannot identify it" : "; the data cannot identify it";
    fitted.rows.push_back({name, owner, cell_of(value, 5), interval});
  }
  keep_table(fitted, estimates.size(), tables);
  if (const auto* verdict = run.verdict())
    keep_table(outlier_table(*verdict, run.problem), verdict->outliers.size(), tables);
  return tables;
}

std::vector<Figure> fitted_vectors(const RunSummary& run) {
  std::vector<Figure> figures;
  const auto estimates = run.estimates();
  for (const auto elements : group_estimates(estimates)) {
    if (elements.size() == 1 || figures.size() == kMostFittedVectors) continue;
    const auto name = vector_name(elements[0].name);
    // A table is drawn against its knots instead.
    if (run.problem.system->definitions()[name].role == System::Role::TableValues) continue;
    Curve values{"fitted"};
    Curve band{"95 % interval", Curve::Style::Band};
    for (const auto& element : elements) {
      values.x.push_back(static_cast<double>(values.x.size()));
      values.y.push_back(element.value);
      if (!std::isfinite(element.standard_error)) continue;
      band.x.push_back(values.x.back());
      band.y.push_back(element.value - 1.96 * element.standard_error);
    }
    for (auto i = band.x.size(); i-- > 0;) {
      const auto& element = elements[static_cast<size_t>(band.x[i])];
      band.x.push_back(band.x[i]);
      band.y.push_back(element.value + 1.96 * element.standard_error);
    }
    const auto& owner = elements[0].owner;
    auto& figure = figures.emplace_back(
        fmt::format("Fitted {}{}", name, owner.empty() ? "" : " of " + owner), "element", name);
    figure.curves.push_back(std::move(values));
    if (!band.x.empty()) figure.curves.push_back(std::move(band));
  }
  return figures;
}

std::vector<Figure> learned_curves(const Model& model) {
  constexpr int64_t kPoints = 101;
  std::vector<Figure> figures;
  for (const auto& [term, network] : model.terms()) {
    const auto inputs = model.system()->input_columns(term);
    if (inputs.size() > kMostCurveInputs || !network->trained_range.isfinite().all().item<bool>())
      continue;
    for (int64_t i = 0; const auto& input : inputs) {
      const auto range = to_vector(network->trained_range.select(1, i));
      const auto x = evenly_spaced(range[0], range[1], kPoints);
      const auto points = network->trained_range.mean(0).repeat({kPoints, 1});
      points.select(1, i++).copy_(to_tensor(x));
      auto& figure =
          figures.emplace_back(fmt::format("Learned curve: {} against {}{}", term, input,
                                           inputs.size() > 1 ? ", other inputs at mid-range" : ""),
                               input, term);
      const auto values = network->forward(points);
      const auto& definition = model.system()->definitions()[term];
      const auto columns = definition.is_each() ? std::vector{term} : definition.column_names();
      for (int64_t k = 0; const auto& column : columns | std::views::take(kLongestListedVector)) {
        figure.curves.push_back({column, Curve::Style::Line, k, x, to_vector(values.select(1, k))});
        ++k;
      }
    }
  }
  return figures;
}

}  // namespace odeon
