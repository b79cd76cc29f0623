#include "odeon/models/export/c/band.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "odeon/core/compile/graph.h"

namespace odeon::c_export {
namespace {

constexpr int64_t kMostBandNumbers = 4'000'000;

using Neighbours = std::vector<std::vector<int>>;

/// Those with the fewest neighbours of their own come first.
Neighbours neighbours_in(const SparsePattern& pattern) {
  Neighbours all(pattern.size());
  for (const auto [row, column] : std::views::zip(pattern.rows(), pattern.columns())) {
    all[row].push_back(column);
    all[column].push_back(row);
  }
  for (auto& own : all) std::ranges::stable_sort(own, {}, [&](int i) { return all[i].size(); });
  return all;
}

/// Breadth first. It marks what it finds.
std::vector<int> spread_from(int start, const Neighbours& neighbours, std::vector<bool>& is_found) {
  std::vector found{start};
  is_found[start] = true;
  for (size_t i = 0; i < found.size(); ++i) {
    for (const int next : neighbours[found[i]]) {
      if (!is_found[next]) found.push_back(next);
      is_found[next] = true;
    }
  }
  return found;
}

}  // namespace

Band::Band(const SparsePattern& pattern) {
  const auto neighbours = neighbours_in(pattern);
  std::vector<bool> is_scouted(pattern.size());
  std::vector<bool> is_ordered(pattern.size());
  for (int i = 0; i < pattern.size(); ++i) {
    if (is_ordered[i]) continue;
    // From the rim, the search has one front instead of two.
    const int rim = spread_from(i, neighbours, is_scouted).back();
    std::ranges::copy(spread_from(rim, neighbours, is_ordered), std::back_inserter(order));
  }
  std::vector<int> turns(pattern.size());
  for (int turn = 0; const int row : order) turns[row] = turn++;
  const auto entries = std::views::zip(pattern.rows(), pattern.columns());
  for (const auto [row, column] : entries)
    reach = std::max(reach, std::abs(turns[row] - turns[column]));
  if (storage() > kMostBandNumbers) {
    throw compile::Unsupported(fmt::format(
        "its stiff or algebraic equations have a matrix of {} rows that fits in no narrow band, so "
        "its factors would take {} MB; the formats torchscript and python carry it",
        pattern.size(), storage() * 8 / 1'000'000));
  }
  for (const auto [row, column] : entries)
    places.push_back(turns[row] * (3 * reach + 1) + turns[column] - turns[row] + reach);
}

}  // namespace odeon::c_export
