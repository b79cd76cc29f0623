#include "odeon/core/data/table_files.h"

#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <set>

#include "odeon/core/data/csv.h"
#include "odeon/core/system/binding.h"

namespace odeon {
namespace {

/// The value at each point of a table, in the order of its knots. Without a column of values, 0.
std::map<Numbers, double> table_points(const CsvFile& file, const std::vector<std::string>& columns,
                                       size_t inputs) {
  file.place().require(file.rows() <= LookupTable::kMostValues,
                       "a table has at most {} values, got {}", LookupTable::kMostValues,
                       file.rows());
  std::vector<Numbers> cells;
  for (const auto& column : columns) cells.push_back(file.numbers(column));
  std::map<Numbers, double> points;
  for (size_t row = 0; row < file.rows(); ++row) {
    Numbers point;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (std::isnan(cells[i][row]))
        file.place(row).fail("the table has no value for '{}' here", columns[i]);
      point.push_back(cells[i][row]);
    }
    const double value = columns.size() > inputs ? point.back() : 0;
    point.resize(inputs);
    if (points.try_emplace(point, value).first->second != value)
      file.place(row).fail("the table has a second, different value at {}", fmt::join(point, ", "));
  }
  return points;
}

void read_table_file(const Setting& table) {
  const auto path = table["file"].as<std::filesystem::path>();
  auto columns = table["at"].as<std::vector<std::string>>();
  const auto inputs = columns.size();
  table["at"].place().require(
      inputs == table["input"].items().size() && inputs <= 2,
      "with 'file', 'at' names a column for each input, of which a table has one or two");
  const auto values = table["values"].is_map() ? table["values"]["fit"] : table["values"];
  const bool has_own_start =
      table["values"].is_map() && (values.is_list() || constant_formula(values.as<std::string>()));
  if (!has_own_start) columns.push_back(values.as<std::string>());

  const auto encoding = table.has("encoding") ? table["encoding"].as<std::string>() : "";
  const CsvFile file(path, columns, {}, encoding);
  const auto points = table_points(file, columns, inputs);
  std::vector<std::set<double>> knots(inputs);
  Numbers numbers;
  for (const auto& [point, value] : points) {
    for (size_t i = 0; i < inputs; ++i) knots[i].insert(point[i]);
    numbers.push_back(value);
  }
  std::vector<std::string> lists;
  for (const auto& own : knots) lists.push_back(fmt::format("[{}]", fmt::join(own, ", ")));
  for (const double first : inputs == 2 ? knots[0] : std::set<double>{}) {
    for (const double second : knots[1]) {
      if (!points.contains({first, second}))
        file.place().fail(
            "a table of two inputs needs a full grid, but no row has {} = {} with {} = {}",
            columns[0], first, columns[1], second);
    }
  }
  table["at"].replace(inputs == 1 ? lists[0] : fmt::format("[{}]", fmt::join(lists, ", ")));
  if (!has_own_start) values.replace(fmt::format("[{}]", fmt::join(numbers, ", ")));
  table.assign("file=");
  if (!encoding.empty()) table.assign("encoding=");
}

}  // namespace

void read_table_files(const Setting& block) {
  for (const auto* kind : {"states", "parameters", "residual"}) {
    if (!block.has(kind)) continue;
    for (const auto& [name, binding] : block[kind].entries()) {
      if (binding.has("table") && binding["table"].has("file")) read_table_file(binding["table"]);
    }
  }
  if (block.has("simulate")) read_table_files(block["simulate"]);
}

}  // namespace odeon
