#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "odeon/core/compile/graph.h"

namespace odeon::c_export {

/// What the generated functions of one file share: their constant arrays, the weights that they
/// read, and the helpers that they call. Whatever is asked for twice is stored once.
class StaticData {
 public:
  /// These two give the name of an array.
  std::string array(std::span<const double> values);
  std::string array(std::span<const int> values);

  /// These two give a position among a member's weights, from those in the shared tensors.
  int64_t weights(int64_t first, int64_t count);
  /// In the order of `linear` in operations.inc or, for several cells, of `linear_cells`.
  int64_t weights(const compile::Layer& layer, bool for_cells);

  /// Turns on the part of operations.inc that tests `USES_` and this name.
  void use(const std::string& helper) { helpers_.insert(helper); }

  /// `members` has the elements of each model's shared tensors.
  std::string definitions(const std::vector<std::vector<double>>& members) const;

 private:
  std::string array(std::string_view type, const std::string& elements);
  int64_t gathered(const std::vector<int64_t>& origins);

  std::map<std::string, std::string> names_;  ///< Of the arrays, by their types and elements.
  std::string arrays_;
  std::vector<int64_t> origins_;  ///< Of each weight in the shared tensors, or -1 for a zero.
  std::map<std::vector<int64_t>, int64_t> positions_;
  std::set<std::string> helpers_;
};

}  // namespace odeon::c_export
