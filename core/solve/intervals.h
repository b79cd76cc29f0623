#pragma once

#include <map>

#include "odeon/core/compile/graph.h"

namespace odeon {

/// Bounds on a value, as instructions. They are NaN where nothing is known.
struct Enclosure {
  compile::Expr low;
  compile::Expr high;

  /// The least and the greatest absolute value.
  Enclosure magnitude() const;
};

/// Interval arithmetic (Moore, Interval Analysis, 1966): bounds on scalar `results`, and on all
/// that they need, while the input `time` runs from its own value to `until`. Bounds are tight
/// where time enters once, and otherwise close in as the interval shrinks.
std::map<compile::Id, Enclosure> enclose(compile::Graph& graph,
                                         std::span<const compile::Id> results, compile::Id time,
                                         compile::Id until);

}  // namespace odeon
