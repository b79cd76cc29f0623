#pragma once

#include "odeon/core/compile/graph.h"

namespace odeon {

/// `results`, with `sign(v)` for each product that holds `v / abs(v)` or its inverse, so that its
/// jump can be found.
std::vector<compile::Id> spell_out_signs(compile::Graph& graph,
                                         std::span<const compile::Id> results);

}  // namespace odeon
