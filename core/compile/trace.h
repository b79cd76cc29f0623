#pragma once

#include <vector>

#include "odeon/core/compile/graph.h"
#include "odeon/core/compile/step.h"

namespace odeon::compile {

struct Trace {
  Graph graph;
  std::vector<Id> outputs;  ///< One for each column or, for arrays, one vector of them all.
};

int64_t columns_of(const Graph& graph, std::span<const Id> values);

/// What `step` does to one row. Throws Unsupported, and never gives a wrong graph, if the function
/// reads a value, draws random numbers, mixes rows, depends on the batch size, changes an input in
/// place or uses an operation that the compiler lacks.
Trace trace(const Step& step);

/// Its two parts: the trace of a batch of one row, and the check that it holds for any batch.
Trace trace_one_row(const Step& step, Form form);
void require_any_batch(const Step& step, const Trace& traced);

}  // namespace odeon::compile
