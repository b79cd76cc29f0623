#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "odeon/core/compile/graph.h"

namespace odeon::compile {

/// Builds a Collect, and joins elements that lie evenly into runs.
class Collector {
 public:
  explicit Collector(Graph& graph) : graph_(graph) {}

  /// result[to] += source[from]
  void add(Id source, int64_t from, int64_t to);
  /// The same for a run, whose `argument` is ignored.
  void add(Id source, Run run);
  Id finish(int64_t width);

 private:
  int argument_for(Id source);

  Graph& graph_;
  std::vector<Id> arguments_;
  std::unordered_map<Id, int> positions_;
  int latest_ = -1;
  std::vector<Run> runs_;
  std::vector<int> open_runs_;  ///< For each argument, the run that its next element may continue.
};

/// result[k] = source[positions[k]]
Id gather(Graph& graph, Id source, std::span<const int> positions);
/// result[positions[k]] += source[k]
Id scatter(Graph& graph, Id source, std::span<const int> positions, int64_t width);

/// Whether a Collect gives each element exactly one value, and so needs no sums.
bool only_moves(const Instruction& collect);

}  // namespace odeon::compile
