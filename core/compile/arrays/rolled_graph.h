#pragma once

#include <span>
#include <vector>

#include "odeon/core/compile/graph.h"
#include "odeon/core/compile/ports.h"
#include "odeon/core/compile/step.h"

namespace odeon::compile {

/// Part of a graph of scalars, rolled up into a few tensor operations: instructions with one
/// operation at one depth cannot need each other, so they are computed together. An unrolled
/// stencil becomes a stencil again, and hundreds of separate equations become gathers.
class RolledGraph {
 public:
  /// `shared` are the weights and then the buffers that the graph was traced with.
  RolledGraph(const Graph& graph, std::span<const Id> outputs, std::vector<Tensor> shared);

  /// `[batch, outputs]`, under autograd on the device of its arguments, or inside a trace of
  /// arrays.
  Tensor operator()(const StepInputs& in) const;

 private:
  /// Columns of a block, which is an argument, a shared tensor or a stage's result.
  struct Part {
    size_t block;
    Port columns;
  };
  struct Selection {
    std::optional<double> uniform;  ///< If all values are this constant, nothing else is set.
    int64_t size = 0;
    std::vector<Part> parts;
    Tensor constants;  ///< `[1, any]`, or undefined.
    Tensor order;      ///< Among the parts and then the constants. Undefined if they are in order.
  };
  struct Stage {
    Op op;
    Layer layer;
    std::vector<double> list;  ///< Of a look-up.
    std::vector<Selection> operands;
  };
  class Builder;

  Tensor select(const Selection& selection, std::vector<Tensor>& blocks) const;
  size_t shared_number(int64_t offset) const;

  std::vector<Tensor> shared_;
  std::vector<int64_t> shared_starts_{0};
  std::vector<Stage> stages_;
  Selection outputs_;
};

}  // namespace odeon::compile
