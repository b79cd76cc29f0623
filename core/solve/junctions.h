#pragma once

#include "odeon/core/solve/sliding.h"

namespace odeon {

/// Three or more thresholds that can slide, of which any one is zero where the others are, as for
/// `a > b`, `b > c` and `c > a`. Some combinations of their sides exist nowhere.
struct Junction {
  std::vector<int64_t> members;
  /// It fixes all the states that it reads, as friction between two blocks and the ground does, so
  /// that every mix of its sides gives the same motion. Otherwise a mix may give motion that the
  /// equations do not have.
  bool pins_states;
};

std::vector<Junction> find_junctions(const compile::Graph& graph, const SwitchedField& field,
                                     const std::vector<bool>& can_slide);

}  // namespace odeon
