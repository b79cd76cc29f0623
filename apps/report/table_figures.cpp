#include "odeon/apps/report/table_figures.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "odeon/core/data/column_groups.h"
#include "odeon/core/system/table_function.h"
#include "odeon/trainers/scaling.h"

namespace odeon {
namespace {

constexpr int64_t kMostTableCurves = 6;
constexpr int64_t kPointsAlongTable = 201;

/// The values of one table, or of one node's.
struct TableValues {
  std::string owner;
  Numbers values;
  Numbers errors;  ///< Empty if they are fixed.
};

std::vector<TableValues> values_of_table(const Definition& definition,
                                         const std::vector<Estimate>& estimates) {
  const auto& table = *definition.binding.as<LookupTable>();
  if (!table.fit) return {{.values = table.values}};
  std::vector<TableValues> all;
  for (const auto& estimate : estimates) {
    if (vector_name(estimate.name) != with_role(System::Role::TableValues, definition.name))
      continue;
    if (all.empty() || all.back().values.size() == table.size()) all.push_back({estimate.owner});
    all.back().values.push_back(estimate.value);
    all.back().errors.push_back(estimate.standard_error);
  }
  if (all.empty()) all.push_back({.values = table.fit->start});
  return all;
}

/// Adds the curve along the first input, at one knot of the second.
void add_table_curve(const LookupTable& table, const TableValues& own, size_t column,
                     int64_t colour, Figure& figure) {
  const auto& knots = table.at[0];
  const auto stride = table.size() / knots.size();
  auto name = own.owner;
  if (table.at.size() == 2)
    name +=
        fmt::format("{}{} = {:g}", name.empty() ? "" : ", ", table.inputs[1], table.at[1][column]);
  LookupTable line{.inputs = {table.inputs[0]}, .at = {knots}, .interpolate = table.interpolate};
  for (size_t k = 0; k < knots.size(); ++k) line.values.push_back(own.values[k * stride + column]);

  const double low = table.fit ? table.fit->min.value_or(-INFINITY) : -INFINITY;
  const double high = table.fit ? table.fit->max.value_or(INFINITY) : INFINITY;
  auto x = evenly_spaced(knots.front(), knots.back(), kPointsAlongTable);
  x.insert(x.end(), knots.begin(), knots.end());
  std::ranges::sort(x);
  const auto y = TableFunction(line)(std::array{to_tensor(x, {1, -1})}).clamp(low, high);
  figure.curves.push_back(
      {name.empty() ? "table" : name, Curve::Style::Line, colour, x, to_vector(y)});
  if (own.errors.empty()) return;

  Curve intervals{"95 % intervals", Curve::Style::Intervals, colour};
  for (size_t k = 0; k < knots.size(); ++k) {
    const double error = own.errors[k * stride + column];
    if (!std::isfinite(error)) continue;
    intervals.x.insert(intervals.x.end(), {knots[k], knots[k], NAN});
    intervals.y.insert(intervals.y.end(), {std::max(line.values[k] - 1.96 * error, low),
                                           std::min(line.values[k] + 1.96 * error, high), NAN});
  }
  if (!intervals.x.empty()) figure.curves.push_back(std::move(intervals));
}

}  // namespace

std::vector<Figure> table_figures(const RunSummary& run) {
  std::vector<Figure> figures;
  const auto estimates = run.estimates();
  for (const auto* definition : run.problem.system->bound<LookupTable>()) {
    const auto& table = *definition->binding.as<LookupTable>();
    const auto all = values_of_table(*definition, estimates);
    const auto columns = static_cast<int64_t>(table.size() / table.at[0].size());
    auto& figure = figures.emplace_back(
        fmt::format("{}: {}", table.fit ? "Fitted table" : "Table", definition->name),
        table.inputs[0], definition->name);
    for (int64_t colour = 0; const auto i : spread_out(std::ssize(all) * columns, kMostTableCurves))
      add_table_curve(table, all[i / columns], i % columns, colour++, figure);
  }
  return figures;
}

std::vector<Figure> learned_surfaces(const Model& model) {
  constexpr int64_t kPoints = 61;
  std::vector<Figure> figures;
  for (const auto& [term, network] : model.terms()) {
    const auto inputs = model.system()->input_columns(term);
    const auto& range = network->trained_range;
    if (inputs.size() != 2 || !((range[1] > range[0]) & range.isfinite()).all().item<bool>())
      continue;
    const auto ends = to_vector(range);
    const auto x = evenly_spaced(ends[0], ends[2], kPoints);
    const auto y = evenly_spaced(ends[1], ends[3], kPoints);
    const auto values = network->forward(at::cartesian_prod({to_tensor(x), to_tensor(y)}));
    const auto columns = model.system()->definitions()[term].column_names();
    for (int64_t k = 0; k < std::min(values.size(1), kMostTableCurves); ++k) {
      figures.push_back({.title = "Learned surface: " + (values.size(1) == 1 ? term : columns[k]),
                         .x_label = inputs[0],
                         .y_label = inputs[1],
                         .field = {x, y, to_vector(values.select(1, k))}});
    }
  }
  return figures;
}

}  // namespace odeon
