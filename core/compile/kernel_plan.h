#pragma once

#include <map>
#include <set>
#include <vector>

#include "odeon/core/compile/differentiate.h"
#include "odeon/core/compile/trace.h"

namespace odeon::compile {

/// A step's graph divided into the parts of a kernel, for any device.
///
/// Whatever depends on neither the carry nor anything trainable is hoisted: it is computed in
/// float64, once for a schedule, and the steps read it from a table.
struct KernelPlan {
  KernelPlan(const Trace& trace, const StepColumns& step_columns, bool with_reverse);

  bool is_hoisted(Id id) const;
  /// The position of a Fitted or Weight input among the fitted columns, or of a Fixed or Buffer
  /// input among the fixed ones. Shared elements follow the step's own columns.
  int64_t column(Id input) const;

  Graph graph;
  StepColumns columns;
  std::vector<Id> outputs;
  Adjoints gradients;

  std::vector<Id> forward;
  std::vector<Id> reverse;
  std::set<Id> tape;               ///< Computed forward and read in reverse.
  std::vector<Id> per_step;        ///< Hoisted values that the steps read.
  std::vector<Id> per_trajectory;  ///< The same, for those that no signal enters.

  std::vector<int64_t> per_step_columns;  ///< The fixed columns that `per_step` reads.
  /// Elements of the shared tensors that are used as scalars.
  std::vector<int64_t> weight_elements;
  std::vector<int64_t> buffer_elements;
  std::set<Layer> layers;
};

}  // namespace odeon::compile
