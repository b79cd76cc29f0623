#pragma once

#include <span>
#include <utility>
#include <vector>

namespace odeon {

struct MatrixEntry {
  int row, column;

  bool operator==(const MatrixEntry&) const = default;
  /// Diagonal after diagonal, so that the entries of a stencil move in long runs.
  std::pair<int, int> order() const { return {column - row, row}; }
};

/// Where a square matrix has entries, in their `order`.
class SparsePattern {
 public:
  /// In any order, and perhaps repeated.
  SparsePattern(int size, std::vector<MatrixEntry> entries);

  int size() const { return size_; }
  int entries() const { return static_cast<int>(rows_.size()); }
  std::span<const int> rows() const { return rows_; }
  std::span<const int> columns() const { return columns_; }
  /// Among the entries, or -1.
  int position(MatrixEntry entry) const;

  /// How few derivatives give all entries.
  struct Colouring {
    std::vector<int> full_rows;  ///< Each takes a derivative in reverse mode.
    /// Columns share a colour only if no other row has both. Each colour takes a derivative in
    /// forward mode (Curtis, Powell and Reid, 1974).
    std::vector<int> colours;
  };
  Colouring colouring() const;

 private:
  int size_;
  std::vector<int> rows_, columns_;
};

/// The items 0, 1, ... grouped by their keys, which lie below `count`.
struct Buckets {
  Buckets(std::span<const int> keys, int count);
  std::span<const int> of(int key) const {
    return std::span(items).first(starts[key + 1]).subspan(starts[key]);
  }

  std::vector<int> starts, items;
};

}  // namespace odeon
