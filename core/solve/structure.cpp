#include "odeon/core/solve/structure.h"

#include <algorithm>
#include <set>

#include "odeon/core/compile/arrays/sparse_jacobian.h"
#include "odeon/core/compile/sparse_lu.h"

namespace odeon {
namespace {

using compile::Id;
using compile::Op;
using compile::Source;

// Beyond these, scalars take several seconds to compile.
constexpr int64_t kMostUnrolledStates = 32;
constexpr int64_t kMostSeparateStates = 64;
constexpr int64_t kMostUnrolledOperations = 400;
constexpr int64_t kMostSeparateOperations = 150;
/// Arrays repay their loops if those have about this many elements.
constexpr int64_t kShortestLoop = 3;
/// Many runs fill the processor's vectors better than loops up to this length do,
constexpr int64_t kLongestShortLoop = 12;
/// and repay scalars up to this many operations, which take about ten seconds to compile.
constexpr int64_t kMostOperationsForManyRuns = 6000;

struct OperationCounts {
  int64_t as_arrays = 0;
  int64_t unrolled = 0;
};

OperationCounts count_operations(const compile::Trace& arrays) {
  constexpr int64_t kOperationsOfALayer = 4;
  const auto& graph = arrays.graph;
  OperationCounts counts;
  for (const Id id : graph.needed_by(arrays.outputs)) {
    if (!is_elementwise(graph[id].op) && graph[id].op != Op::Linear) continue;
    const int64_t weight = graph.cells(id) > 0 ? kOperationsOfALayer : 1;
    counts.as_arrays += weight;
    counts.unrolled += weight * (graph.cells(id) > 0 ? graph.cells(id) : graph[id].width);
  }
  return counts;
}

Sparsity with_diagonal(const Ode& ode, std::vector<MatrixEntry> entries) {
  for (int i = 0; i < ode.size(); ++i) {
    if (!std::ranges::binary_search(ode.algebraic, i)) entries.push_back({i, i});
  }
  return {std::make_shared<const SparsePattern>(ode.size(), std::move(entries)), ode.algebraic};
}

/// Empty if there are more than `most_entries`.
std::optional<Sparsity> traced_sparsity(const Ode& ode, compile::Trace& equations,
                                        int64_t most_entries) {
  auto& [graph, outputs] = equations;
  try {
    const Id state = graph.input(Source::Carry, 0, ode.size());
    return with_diagonal(ode,
                         compile::sparse_jacobian(graph, outputs[0], state, most_entries).places);
  } catch (const compile::Unsupported&) {
    return std::nullopt;
  }
}

}  // namespace

Form form_for(const compile::Trace& arrays, const Ode& ode) {
  const auto states = ode.size();
  const auto [as_arrays, unrolled] = count_operations(arrays);
  if (ode.has_many_runs &&
      unrolled <= std::min(kMostOperationsForManyRuns, kLongestShortLoop * as_arrays))
    return Form::Scalars;
  const bool is_large = states > kMostUnrolledStates || unrolled > kMostUnrolledOperations;
  const bool has_loops = unrolled >= kShortestLoop * as_arrays;
  return (is_large && has_loops) || states > kMostSeparateStates ? Form::Arrays : Form::Scalars;
}

bool is_unrolled(const compile::Trace& arrays) {
  // Rolling up what is in loops already only adds gathers.
  const auto [as_arrays, unrolled] = count_operations(arrays);
  return as_arrays > kMostSeparateOperations && unrolled < 2 * as_arrays;
}

bool may_switch(const compile::Trace& arrays) {
  static const std::set kSwitches{Op::Less,  Op::LessEqual, Op::Equal,   Op::Select,
                                  Op::Min,   Op::Max,       Op::Abs,     Op::Sign,
                                  Op::Floor, Op::Mod,       Op::Largest, Op::Locate};
  static const std::set kStraight{Op::Add, Op::Sub, Op::Neg, Op::Mul};
  const auto& graph = arrays.graph;
  return std::ranges::any_of(graph.needed_by(arrays.outputs), [&](Id id) {
    const auto op = graph[id].op;
    const auto moving = graph.sources(id) & compile::mask(Source::Carry, Source::Signal);
    if (moving == 0 || graph.cells(id) > 1) return false;
    return kSwitches.contains(op) || (moving == compile::mask(Source::Signal) &&
                                      is_elementwise(op) && !kStraight.contains(op));
  });
}

Sparsity find_sparsity(const Ode& ode, const Step* equations) {
  const auto size = static_cast<int>(ode.size());
  if (equations != nullptr) {
    auto traced = compile::trace_one_row(*equations, Form::Arrays);
    if (auto found = traced_sparsity(ode, traced, compile::kMostJacobianEntries)) return *found;
  } else if (ode.size() * size <= compile::kMostJacobianEntries) {
    std::vector<MatrixEntry> entries;
    for (int k = 0; k < size * size; ++k) entries.push_back({k / size, k % size});
    return with_diagonal(ode, std::move(entries));
  }
  ode.place.fail(
      "a stiff or algebraic solve needs the Jacobian, and this one has more than {} entries; "
      "if every equation reads a sum over all states, make that sum an algebraic variable",
      compile::kMostJacobianEntries);
}

double affordable_steps(const Ode& ode, const Step& equations) {
  constexpr double kStiffSolveSteps = 150;
  constexpr int64_t kEntriesOfASparseRow = 100;
  const auto size = static_cast<double>(ode.size());
  auto traced = compile::trace_one_row(equations, Form::Arrays);
  // Rough counts of processor cycles, fitted to reaction and diffusion along a line.
  const double explicit_step =
      2 * static_cast<double>(count_operations(traced).unrolled) + 25 * size;
  double entries = size * size;
  double operations = size * size * size * 2 / 3;
  if (const auto sparsity = traced_sparsity(ode, traced, kEntriesOfASparseRow * ode.size())) {
    const SparseLu lu(sparsity->pattern);
    entries = lu.factor_entries();
    operations = lu.factor_operations();
  } else if (entries > compile::kMostJacobianEntries) {
    return INFINITY;
  }
  const double stiff_step = 2 * explicit_step + 1.5 * operations + 20 * entries + 100 * size;
  return kStiffSolveSteps * stiff_step / explicit_step;
}

}  // namespace odeon
