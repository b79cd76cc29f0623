#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "odeon/core/compile/trace.h"

namespace odeon::compile {

/// Gives what an instruction becomes, or nothing to keep it. `rewritten` holds, by their old ids,
/// what all earlier instructions became.
using Rewrite = std::function<std::optional<Id>(Id id, const std::vector<Id>& rewritten)>;

/// Builds `results` of `from` again in `to`, which may be the same graph, and gives their new ids.
std::vector<Id> rewrite(Graph& to, const Graph& from, std::span<const Id> results,
                        const Rewrite& rule);

class RolledGraph;

/// Part of a graph of scalars as a tensor function again, for any executor. Inside a trace of
/// scalars it is copied into that trace. Otherwise it is a RolledGraph.
class GraphFunction {
 public:
  /// `shared` are the weights and then the buffers that the graph was traced with.
  GraphFunction(std::shared_ptr<const Graph> graph, std::vector<Id> outputs,
                std::vector<Tensor> shared);

  /// `[batch, outputs]`
  Tensor operator()(const StepInputs& in) const;

 private:
  std::shared_ptr<const Graph> graph_;
  std::vector<Id> outputs_;
  std::shared_ptr<const RolledGraph> rolled_;
};

}  // namespace odeon::compile
