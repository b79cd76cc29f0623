#pragma once

#include <span>
#include <vector>

namespace odeon {

/// Where a square matrix has entries, column after column.
class SparsePattern {
 public:
  struct Entry {
    int column, row;
    auto operator<=>(const Entry&) const = default;
  };
  /// In any order, and perhaps repeated.
  SparsePattern(int size, std::vector<Entry> entries);

  int size() const { return static_cast<int>(column_starts_.size()) - 1; }
  int entries() const { return static_cast<int>(rows_.size()); }
  std::span<const int> rows() const { return rows_; }
  std::span<const int> columns() const { return columns_; }
  std::span<const int> column_starts() const { return column_starts_; }
  /// Among the entries, or -1.
  int position(int row, int column) const;

  /// For each column a number from 0, which two columns share only if no row has both. One
  /// derivative then gives all the columns of a colour (Curtis, Powell and Reid, 1974).
  std::vector<int> colours() const;

 private:
  std::vector<int> rows_, columns_, column_starts_;
};

}  // namespace odeon
