#pragma once

#include <vector>

#include "odeon/core/compile/graph.h"
#include "odeon/core/compile/sparse_pattern.h"

namespace odeon::compile {

/// Beyond this many entries, a Jacobian would take gigabytes to trace and minutes to factor.
constexpr int64_t kMostJacobianEntries = 10'000'000;

/// The entries of a Jacobian that are not always zero.
struct SparseJacobian {
  std::vector<MatrixEntry> places;
  Id values = -1;  ///< One for each place, unless there are none.
};

/// Forward mode in which every value carries only those derivatives that its elements have. The
/// work follows their number, even where one equation reads all states. Throws Unsupported if there
/// are too many.
SparseJacobian sparse_jacobian(Graph& graph, Id result, Id variable,
                               int64_t most_entries = kMostJacobianEntries);

}  // namespace odeon::compile
