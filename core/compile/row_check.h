#pragma once

#include "odeon/core/compile/graph.h"
#include "odeon/core/compile/step.h"

namespace odeon::compile {

/// Whether each row of `results`, which a Tracer gave for its `arguments`, reads only its own row
/// of those.
bool rows_stay_apart(const Graph& graph, const StepColumns& columns, const Tensor& results);

}  // namespace odeon::compile
