#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "odeon/core/data/csv_rows.h"

namespace odeon {

constexpr size_t kLastHeaderLine = 200;

/// Finds names whatever their letter case and their kind of blank.
class NameIndex {
 public:
  explicit NameIndex(std::vector<std::string> names);

  /// Where `name` is. The spelling counts only if it tells names apart.
  std::vector<size_t> positions(const std::string& name) const;
  /// How many of the names a row has.
  size_t count_in(const std::vector<std::string>& row) const;

 private:
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::vector<size_t>> positions_;
};

struct TableHeader {
  std::vector<std::string> names;  ///< None if the text is empty.
  size_t line = 1;
  RowReader rows;  ///< Those below it.
};

/// The line near the top that has most of the `wanted` names, and the separator that shows them.
/// It may stand behind `#`.
TableHeader find_header(std::string_view text, const std::vector<std::string>& wanted);

/// Whether `row` names the units of the values in the row `below` it. A row with any number or
/// date never does, and neither does one without a known unit, so damaged data are not skipped.
bool is_row_of_units(const Cells& row, const Cells& below);

}  // namespace odeon
