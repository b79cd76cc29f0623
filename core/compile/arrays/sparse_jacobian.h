#pragma once

#include <vector>

#include "odeon/core/compile/graph.h"

namespace odeon::compile {

/// Beyond this many entries, a Jacobian would take gigabytes to trace and minutes to factor.
constexpr int64_t kMostJacobianEntries = 10'000'000;

/// The entries of a Jacobian that are not always zero.
struct SparseJacobian {
  struct Place {
    int row, column;
    bool operator==(const Place&) const = default;
  };
  std::vector<Place> places;
  Id values = -1;  ///< One for each place, unless there are none.
};

/// Forward mode in which every value carries only those derivatives that its elements have. The
/// work follows their number, even where one equation reads all states. Throws Unsupported if there
/// are too many.
SparseJacobian sparse_jacobian(Graph& graph, Id result, Id variable);

}  // namespace odeon::compile
