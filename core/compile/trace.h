#pragma once

#include <vector>

#include "odeon/core/compile/graph.h"
#include "odeon/core/compile/step.h"

namespace odeon::compile {

struct Trace {
  Graph graph;
  std::vector<Id> outputs;
};

/// What `step` does to one row. Throws Unsupported, and never gives a wrong graph, if the function
/// reads a value, draws random numbers, mixes rows, depends on the batch size, changes an input in
/// place or uses an operation that the compiler lacks.
Trace trace(const Step& step);

}  // namespace odeon::compile
