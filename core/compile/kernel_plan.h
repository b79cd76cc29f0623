#pragma once

#include <map>
#include <set>
#include <vector>

#include "odeon/core/compile/differentiate.h"
#include "odeon/core/compile/trace.h"

namespace odeon::compile {

enum class DerivativeMode : uint8_t { None, Reverse, Forward };

/// A step's graph divided into the parts of a kernel, for any device.
///
/// Among scalars, whatever depends on neither the carry nor anything trainable is hoisted: it is
/// computed in float64, once for a schedule, and the steps read it from a table.
struct KernelPlan {
  KernelPlan(const Trace& trace, const StepColumns& step_columns, DerivativeMode derivative);

  bool has_arrays() const { return graph.form() == Form::Arrays; }
  /// For arrays, the table holds the signals as they are.
  int64_t table_columns() const { return has_arrays() ? columns.signals : std::ssize(per_step); }
  bool is_hoisted(Id id) const;
  /// The position of a Fitted or Weight input among the fitted columns, or of a Fixed or Buffer
  /// input among the fixed ones. Shared elements follow the step's own columns.
  int64_t column(Id input) const;

  Graph graph;
  StepColumns columns;
  std::vector<Id> outputs;
  Adjoints gradients;
  /// In forward mode, which only arrays have: of the outputs, as the carry and then the fitted
  /// columns change by the columns of Source::Seed.
  std::vector<Id> changes;

  std::vector<Id> forward;
  std::vector<Id> reverse;         ///< What derivatives need beside that, in either mode.
  std::set<Id> tape;               ///< Computed forward and read in reverse.
  std::vector<Id> per_step;        ///< Hoisted values that the steps read.
  std::vector<Id> per_trajectory;  ///< The same, for those that no signal enters.

  std::vector<int64_t> per_step_columns;  ///< The fixed columns that `per_step` reads.
  /// Elements of the shared tensors that are used as scalars.
  std::vector<int64_t> weight_elements;
  std::vector<int64_t> buffer_elements;
  std::set<Layer> layers;

 private:
  void find_shared_elements();
  std::vector<Id> find_changes();
};

}  // namespace odeon::compile
