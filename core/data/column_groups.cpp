#include "odeon/core/data/column_groups.h"

#include <cmath>
#include <map>

namespace odeon {

std::vector<ColumnGroup> group_columns(const std::vector<std::string>& columns) {
  // A header such as `power [kW]` is no element.
  const auto is_element = [](const std::string& column) {
    return column.ends_with(']') && !column.contains(" [");
  };
  std::map<std::string, std::vector<int64_t>> vectors;
  for (int64_t i = 0; i < std::ssize(columns); ++i) {
    if (is_element(columns[i])) vectors[vector_name(columns[i])].push_back(i);
  }
  std::vector<ColumnGroup> groups;
  for (int64_t i = 0; i < std::ssize(columns); ++i) {
    const auto vector =
        is_element(columns[i]) ? vectors.find(vector_name(columns[i])) : vectors.end();
    if (vector == vectors.end() || vector->second.size() <= kLongestListedVector) {
      groups.push_back({columns[i], {i}});
    } else if (vector->second.front() == i) {
      groups.push_back({vector->first, vector->second});
    }
  }
  return groups;
}

double pooled_rms(const ColumnGroup& group, const std::vector<double>& values) {
  if (!group.is_long()) return values[group.columns[0]];
  double squares = 0;
  double count = 0;
  for (const auto column : group.columns) {
    if (std::isnan(values[column])) continue;
    squares += values[column] * values[column];
    ++count;
  }
  return std::sqrt(squares / count);
}

}  // namespace odeon
