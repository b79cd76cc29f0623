// Reads and checks a `table` binding.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "odeon/core/system/binding.h"

namespace odeon {
namespace {

constexpr size_t kMostFittedTableValues = 1000;

void read_table_values(const Setting& values, LookupTable& table) {
  values.place().require(
      !values.is_map() || values["fit"].given(),
      "a table's values are a list or a 'fit'; to tell nodes apart, make 'node' its second input");
  const auto& numbers = values.is_map() ? values["fit"] : values;
  if (values.is_map()) {
    table.fit = read_fit(values);
  } else {
    values.get(table.values);
  }
  if (table.at.size() != 2 || !numbers.is_list() || numbers.items().empty() ||
      !numbers.items()[0].is_list())
    return;
  const auto rows = numbers.items();
  const auto is_whole = [&](const Setting& row) {
    return row.items().size() == table.at[1].size();
  };
  numbers.place().require(
      rows.size() == table.at[0].size() && std::ranges::all_of(rows, is_whole),
      "the values need a row for each of the {} knots of '{}', with one for each of the {} of '{}'",
      table.at[0].size(), table.inputs[0], table.at[1].size(), table.inputs[1]);
}

}  // namespace

size_t LookupTable::size() const {
  return std::ranges::fold_left(
      at, size_t{1}, [](size_t count, const Numbers& knots) { return count * knots.size(); });
}

std::vector<std::string> LookupTable::labels() const {
  std::vector<std::string> all;
  for (const double first : at[0]) {
    if (at.size() == 1) all.push_back(fmt::format("{}", first));
    for (size_t k = 0; at.size() == 2 && k < at[1].size(); ++k)
      all.push_back(fmt::format("{};{}", first, at[1][k]));
  }
  return all;
}

LookupTable read_lookup_table(const Setting& binding) {
  const auto block = binding["table"];
  block.place().require(block.is_map(), "a table needs 'input', 'at' and 'values'");
  LookupTable table{.inputs = block["input"].as<std::vector<std::string>>()};
  const auto at = block["at"];
  if (table.inputs.size() == 1) {
    table.at = {at.as<Numbers>()};
  } else {
    at.get(table.at);
    at.place().require(table.at.size() == table.inputs.size(),
                       "'at' needs a list of knots for each of {}",
                       fmt::join(table.inputs, " and "));
  }
  read_table_values(block["values"], table);
  // A column has this key beside it, so that is where some will write it.
  const auto& owner = binding["interpolate"].given() ? binding : block;
  owner["interpolate"].read(table.interpolate, kInterpolationNames);
  return table;
}

void validate(const LookupTable& table, const Place& place) {
  place.require((table.inputs.size() == 1 || table.inputs.size() == 2) &&
                    table.at.size() == table.inputs.size(),
                "a table has one input or two, each with its knots");
  place.require(table.interpolate != Interpolation::Hold,
                "a table is linear or cubic; for a value that jumps, write a formula with 'where', "
                "or use 'steps'");
  for (size_t i = 0; const auto& knots : table.at) {
    const auto& input = table.inputs[i++];
    place.require(knots.size() >= 2, "a table needs at least two knots of '{}'", input);
    for (size_t k = 1; k < knots.size(); ++k) {
      place.require(knots[k] > knots[k - 1] && std::isfinite(knots[k] - knots[k - 1]),
                    "the knots of '{}' must increase, but {} follows {}", input, knots[k],
                    knots[k - 1]);
    }
  }
  const auto most = table.fit ? kMostFittedTableValues : LookupTable::kMostValues;
  place.require(table.size() <= most, "a {}table has at most {} values, got {}",
                table.fit ? "fitted " : "", most, table.size());
  const auto& values = table.fit ? table.fit->start : table.values;
  place.require(values.size() == table.size() || (table.fit && values.size() == 1),
                "the table has {} knots, but {} value(s)", table.size(), values.size());
  place.require(std::ranges::all_of(values, [](double x) { return std::isfinite(x); }),
                "values must be finite");
}

}  // namespace odeon
