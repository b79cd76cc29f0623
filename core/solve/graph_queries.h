#pragma once

#include <set>

#include "odeon/core/compile/graph.h"

// Questions about the traced graph of an Ode.

namespace odeon {

std::set<int64_t> states_read_by(const compile::Graph& graph, std::span<const compile::Id> values);

/// The values in which a jump must be located while solving: all that read the `moving` inputs, and
/// most that read time. A break between steps is enough only where a formula is straight in time,
/// so that rounding cannot blur its jump, and reads nothing that gradients reach.
std::set<compile::Id> watched_values(const compile::Graph& graph,
                                     std::span<const compile::Id> results, compile::Id time,
                                     std::set<compile::Id> moving, bool fixed_is_known);

/// Whether it is a comparison, or a number times one.
bool is_scaled_truth(const compile::Graph& graph, compile::Id value);

}  // namespace odeon
