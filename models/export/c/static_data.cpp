#include "odeon/models/export/c/static_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "odeon/models/export/c/c_text.h"

namespace odeon::c_export {
namespace {

/// The rows that `linear` adds up side by side.
constexpr int kRowsOfABlock = 8;

}  // namespace

std::string StaticData::array(std::span<const double> values) {
  return array("double", braced(values));
}

std::string StaticData::array(std::span<const int> values) { return array("int", braced(values)); }

std::string StaticData::array(std::string_view type, const std::string& elements) {
  const auto [entry, is_new] =
      names_.try_emplace(std::string(type) + elements, fmt::format("array{}", names_.size()));
  if (is_new) arrays_ += fmt::format("static const {} {}[] = {};\n", type, entry->second, elements);
  return entry->second;
}

int64_t StaticData::gathered(const std::vector<int64_t>& origins) {
  const auto [entry, is_new] = positions_.try_emplace(origins, std::ssize(origins_));
  if (is_new) std::ranges::copy(origins, std::back_inserter(origins_));
  return entry->second;
}

int64_t StaticData::weights(int64_t first, int64_t count) {
  std::vector<int64_t> origins(count);
  std::ranges::iota(origins, first);
  return gathered(origins);
}

int64_t StaticData::weights(const compile::Layer& layer, bool for_cells) {
  std::vector<int64_t> origins;
  for (int64_t first = 0; first < layer.rows;) {
    const bool is_block = !for_cells && first + kRowsOfABlock <= layer.rows;
    const auto end = first + (is_block ? kRowsOfABlock : 1);
    for (auto row = first; row < end; ++row)
      origins.push_back(layer.bias < 0 ? -1 : layer.bias + row);
    for (int column = 0; column < layer.columns; ++column) {
      for (auto row = first; row < end; ++row)
        origins.push_back(layer.matrix + row * layer.columns + column);
    }
    first = end;
  }
  return gathered(origins);
}

std::string StaticData::definitions(const std::vector<std::vector<double>>& members) const {
  std::string text;
  for (const auto& helper : helpers_) text += fmt::format("#define USES_{}\n", helper);
  std::vector<std::vector<double>> rows;
  for (const auto& shared : members) {
    auto& row = rows.emplace_back();
    for (const auto origin : origins_) row.push_back(origin < 0 ? 0 : shared.at(origin));
  }
  return text + table_definition("member_weights", rows) + arrays_;
}

}  // namespace odeon::c_export
