#pragma once

#include <map>
#include <set>
#include <vector>

#include "odeon/core/compile/graph.h"

namespace odeon {

/// A traced equation whose thresholds are frozen, with every sliding one on its lower side.
struct SwitchedField {
  std::vector<compile::Id> states;  ///< The graph's inputs.
  std::set<int64_t> algebraic;      ///< These have no rate, so a guard that reads one cannot slide.
  /// How the other inputs that move, time and the measured ones, change with time.
  std::map<compile::Id, compile::Id> drifts;
  /// The rate of each state, and then any other values that are to be mixed like it.
  std::vector<compile::Id> values;
  std::vector<compile::Id> guards;  ///< These three are for each threshold.
  std::vector<compile::Id> sides;
  std::vector<compile::Id> is_sliding;
};

struct SlidingField {
  std::vector<compile::Id> values;
  /// For each threshold: how fast its guard rises on the lower side, and falls on the upper. It
  /// slides while neither is negative.
  std::vector<compile::Id> from_below;
  std::vector<compile::Id> from_above;
  std::vector<bool> can_slide;  ///< Whether its side has any bearing on how fast its guard moves.
};

/// Filippov's solution: on each sliding threshold, the mix of both sides that keeps its guard
/// still. Several at once are solved together, as if each switched independently of the others.
/// See Filippov, Differential Equations with Discontinuous Righthand Sides, section 4, and
/// Alexander and Seidman, Houston Journal of Mathematics 24 (1998).
SlidingField slide(compile::Graph& graph, const SwitchedField& field);

}  // namespace odeon
