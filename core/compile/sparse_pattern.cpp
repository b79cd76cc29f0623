#include "odeon/core/compile/sparse_pattern.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace odeon {
namespace {

/// A row needs as many colours as it has entries, so the longest rows may be cheaper on their own.
std::vector<int> rows_for_reverse_mode(const Buckets& by_row, int size) {
  const auto length = [&](int row) { return std::ssize(by_row.of(row)); };
  std::vector<int> rows(size);
  std::ranges::iota(rows, 0);
  std::ranges::stable_sort(rows, std::greater(), length);
  const auto derivatives = [&](int taken) { return taken + length(rows[taken]); };
  rows.resize(std::ranges::min(std::views::iota(0, size), {}, derivatives));
  return rows;
}

}  // namespace

Buckets::Buckets(std::span<const int> keys, int count) : starts(count + 1), items(keys.size()) {
  for (const int key : keys) ++starts[key + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  auto next = starts;
  for (int item = 0; const int key : keys) items[next[key]++] = item++;
}

SparsePattern::SparsePattern(int size, std::vector<MatrixEntry> entries) : size_(size) {
  std::ranges::sort(entries, {}, &MatrixEntry::order);
  entries.erase(std::ranges::unique(entries).begin(), entries.end());
  for (const auto& [row, column] : entries) {
    rows_.push_back(row);
    columns_.push_back(column);
  }
}

int SparsePattern::position(MatrixEntry entry) const {
  const auto order_of = [&](int k) { return MatrixEntry{rows_[k], columns_[k]}.order(); };
  const auto all = std::views::iota(0, entries());
  const auto found = std::ranges::lower_bound(all, entry.order(), {}, order_of);
  return found != all.end() && order_of(*found) == entry.order() ? *found : -1;
}

SparsePattern::Colouring SparsePattern::colouring() const {
  Colouring found{.colours = std::vector<int>(size_)};
  auto& colours = found.colours;
  // Nearly every column needs a colour of its own then, and searching would take cubic time.
  if (entries() > int64_t{size_} * size_ / 4) {
    std::ranges::iota(colours, 0);
    return found;
  }
  found.full_rows = rows_for_reverse_mode({rows_, size_}, size_);
  std::vector<bool> is_full(size_);
  for (const int row : found.full_rows) is_full[row] = true;

  const Buckets by_column(columns_, size_);
  std::vector<std::vector<int>> colours_in_row(size_);
  std::vector<int> blocked_for(size_ + 1, -1);
  for (int column = 0; column < size_; ++column) {
    for (const int entry : by_column.of(column)) {
      for (const int colour : colours_in_row[rows_[entry]]) blocked_for[colour] = column;
    }
    while (blocked_for[colours[column]] == column) ++colours[column];
    for (const int entry : by_column.of(column)) {
      if (!is_full[rows_[entry]]) colours_in_row[rows_[entry]].push_back(colours[column]);
    }
  }
  return found;
}

}  // namespace odeon
