#include "odeon/core/compile/sparse_pattern.h"

#include <algorithm>
#include <numeric>

namespace odeon {

SparsePattern::SparsePattern(int size, std::vector<Entry> entries) : column_starts_(size + 1) {
  std::ranges::sort(entries);
  entries.erase(std::ranges::unique(entries).begin(), entries.end());
  for (const auto& [column, row] : entries) {
    rows_.push_back(row);
    columns_.push_back(column);
    ++column_starts_[column + 1];
  }
  std::partial_sum(column_starts_.begin(), column_starts_.end(), column_starts_.begin());
}

int SparsePattern::position(int row, int column) const {
  const auto end = rows_.begin() + column_starts_[column + 1];
  const auto found = std::lower_bound(rows_.begin() + column_starts_[column], end, row);
  return found != end && *found == row ? static_cast<int>(found - rows_.begin()) : -1;
}

std::vector<int> SparsePattern::colours() const {
  std::vector<int> colours(size());
  std::vector<std::vector<int>> of_rows(size());  // The colours that each has so far.
  std::vector<int> blocked_for(size() + 1, -1);
  // Nearly every column needs a colour of its own then, and searching would take cubic time.
  if (entries() > int64_t{size()} * size() / 4) {
    std::ranges::iota(colours, 0);
    return colours;
  }
  for (int column = 0; column < size(); ++column) {
    const auto own = rows().first(column_starts_[column + 1]).subspan(column_starts_[column]);
    for (const int row : own) {
      for (const int colour : of_rows[row]) blocked_for[colour] = column;
    }
    while (blocked_for[colours[column]] == column) ++colours[column];
    for (const int row : own) of_rows[row].push_back(colours[column]);
  }
  return colours;
}

}  // namespace odeon
