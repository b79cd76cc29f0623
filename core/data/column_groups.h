#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace odeon {

/// A vector with more elements than this is summarised and drawn as a whole.
constexpr size_t kLongestListedVector = 8;

/// The `u` of `u[3]`; any other name as it is.
inline std::string vector_name(std::string_view column) {
  return std::string(column.substr(0, column.find('[')));
}

/// One column, or all the columns of a long vector.
struct ColumnGroup {
  std::string name;
  std::vector<int64_t> columns;

  bool is_long() const { return columns.size() > 1; }
};

/// In the order in which they first appear.
std::vector<ColumnGroup> group_columns(const std::vector<std::string>& columns);

/// The root mean square of the group's `values`, without their NaNs.
double pooled_rms(const ColumnGroup& group, const std::vector<double>& values);

}  // namespace odeon
