#include "odeon/core/compile/differentiate.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "odeon/core/compile/arrays/collector.h"
#include "odeon/core/compile/sparse_pattern.h"

namespace odeon::compile {
namespace {

/// Derivatives by instruction. One that is absent is zero, and costs nothing.
class Derivatives {
 public:
  explicit Derivatives(Graph& graph) : graph_(graph) {}

  bool has(Id id) const { return values_.contains(id); }
  Id at(Id id) const { return has(id) ? values_.at(id) : fitted_to(id, graph_.constant(0)); }

  void add(Id id, Id contribution) {
    if (graph_.constant_value(contribution) == 0.0) return;
    contribution = fitted_to(id, contribution);
    values_[id] = has(id) ? graph_.apply(Op::Add, {at(id), contribution}) : contribution;
  }

 private:
  Id fitted_to(Id id, Id value) const {
    return graph_.form() == Form::Arrays ? graph_.resize(value, graph_[id].width) : value;
  }

  Graph& graph_;
  std::map<Id, Id> values_;
};

Layer without_bias(Layer layer, bool transposed) {
  layer.bias = -1;
  layer.transposed = transposed;
  return layer;
}

/// For a Solve x = A^-1 b: the element of x that each entry of A multiplies, and the equation that
/// the entry is in.
struct EntryPlaces {
  EntryPlaces(const Graph& graph, const Instruction& solve)
      : pattern(*graph[solve.arguments[0]].array.pattern),
        unknowns(solve.index == 0 ? pattern.columns() : pattern.rows()),
        equations(solve.index == 0 ? pattern.rows() : pattern.columns()) {}

  const SparsePattern& pattern;
  std::span<const int> unknowns, equations;
};

/// dx = A^-1 (db - dA x)
Id solve_tangent(Graph& graph, Id id, const Derivatives& tangent) {
  const auto& solve = graph[id];
  const Id factor = solve.arguments[0];
  Id change = tangent.at(solve.arguments[1]);
  if (tangent.has(factor)) {
    const EntryPlaces places(graph, solve);
    const Id terms =
        graph.apply(Op::Scale, {gather(graph, id, places.unknowns), tangent.at(factor)});
    change = graph.apply(Op::Sub, {change, scatter(graph, terms, places.equations, solve.width)});
  }
  return graph.solve(factor, change, solve.index != 0);
}

Id tangent_of_whole(Graph& graph, Id id, const Derivatives& tangent) {
  const auto& instruction = graph[id];
  const auto& arguments = instruction.arguments;
  switch (instruction.op) {
    case Op::Pack: {
      std::vector<Id> elements;
      for (const Id argument : arguments) elements.push_back(tangent.at(argument));
      return graph.pack(elements);
    }
    case Op::Pick:
      return graph.pick(tangent.at(arguments[0]), instruction.index);
    case Op::Linear:
      return graph.linear(without_bias(instruction.layer, false), tangent.at(arguments[0]),
                          instruction.index);
    case Op::Collect: {
      Collector changes(graph);
      for (const auto& run : instruction.array.runs) {
        if (const Id source = arguments[run.argument]; tangent.has(source))
          changes.add(tangent.at(source), run);
      }
      return changes.finish(instruction.width);
    }
    case Op::Largest:
      return graph.apply(Op::Scale, {largest_shares(graph, id), tangent.at(arguments[0])});
    case Op::Solve:
      return solve_tangent(graph, id, tangent);
    default:
      return tangent.at(arguments[0]);
  }
}

/// Whether a logarithm or a division lies within a few operations of arithmetic before a value.
bool may_have_pole(const Graph& graph, Id id, int depth = 4) {
  const auto& [op, x] = std::tie(graph[id].op, graph[id].arguments);
  if (op == Op::Log || (op == Op::Div && !graph.constant_value(x[1]))) return true;
  const bool passes_on = op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Div ||
                         op == Op::Neg || op == Op::Pow;
  return passes_on && depth > 0 &&
         std::ranges::any_of(x, [&](Id each) { return may_have_pole(graph, each, depth - 1); });
}

class ReverseSweep {
 public:
  ReverseSweep(Graph& graph, std::span<const Id> results) : graph_(graph), adjoint_(graph) {
    const auto order = graph.needed_by(results);
    for (int64_t i = 0; const Id result : results)
      adjoint_.add(result, graph.input(Source::Seed, i++, graph[result].width));
    for (const Id id : std::views::reverse(order)) {
      if (picked_.contains(id)) adjoint_.add(id, graph.pack(picked_[id]));
      if (const auto parts = collected_.find(id); parts != collected_.end())
        adjoint_.add(id, parts->second.finish(graph[id].width));
      if (is_active(id) && adjoint_.has(id)) pass_back(id, adjoint_.at(id));
    }
  }

  Adjoints found;

 private:
  bool is_active(Id id) const { return (graph_.sources(id) & kDifferentiable) != 0; }

  void pass_back(Id id, Id seed) {
    const auto& instruction = graph_[id];
    const auto& arguments = instruction.arguments;
    switch (instruction.op) {
      case Op::Input:
        found.of_inputs[id] = seed;
        break;
      case Op::Pick:
        picked_[arguments[0]].resize(graph_[arguments[0]].width, graph_.constant(0));
        picked_[arguments[0]][instruction.index] = seed;
        break;
      case Op::Linear:
        adjoint_.add(arguments[0],
                     graph_.linear(without_bias(instruction.layer, true), seed, instruction.index));
        found.of_layers.push_back(
            graph_.outer(instruction.layer, seed, arguments[0], instruction.index));
        break;
      case Op::Collect:
        for (const auto& [argument, from, to, length, from_stride, to_stride] :
             instruction.array.runs) {
          if (!is_active(arguments[argument])) continue;
          collected_.try_emplace(arguments[argument], graph_)
              .first->second.add(seed, {0, to, from, length, to_stride, from_stride});
        }
        break;
      case Op::Largest:
        adjoint_.add(arguments[0], graph_.apply(Op::Scale, {seed, largest_shares(graph_, id)}));
        break;
      case Op::Factor:
        adjoint_.add(arguments[0], seed);
        break;
      case Op::Solve:
        pass_back_solve(id, seed);
        break;
      default:
        for (size_t i = 0; i < arguments.size(); ++i) {
          if (!is_active(arguments[i])) continue;
          adjoint_.add(arguments[i], instruction.op == Op::Pack
                                         ? graph_.pick(seed, static_cast<int64_t>(i))
                                         : chain(graph_, id, i, seed));
        }
    }
  }

  /// With w = A^-T seed, b gets w and A gets -w x'.
  void pass_back_solve(Id id, Id seed) {
    const auto& solve = graph_[id];
    const Id factor = solve.arguments[0];
    const Id weights = graph_.solve(factor, seed, solve.index == 0);
    adjoint_.add(solve.arguments[1], weights);
    if (!is_active(factor)) return;
    const EntryPlaces places(graph_, solve);
    const Expr terms{&graph_, graph_.apply(Op::Scale, {gather(graph_, weights, places.equations),
                                                       gather(graph_, id, places.unknowns)})};
    adjoint_.add(factor, (-terms).id);
  }

  Graph& graph_;
  Derivatives adjoint_;
  // Gradients of parts of a vector, which are put together once.
  std::map<Id, std::vector<Id>> picked_;
  std::map<Id, Collector> collected_;
};

}  // namespace

Id chain(Graph& graph, Id id, size_t argument, Id seed) {
  const auto& instruction = graph[id];
  const auto rule = operation(instruction.op).derivative;
  if (rule == nullptr) return graph.constant(0);
  const auto& arguments = instruction.arguments;
  return rule({.y = {&graph, id},
               .a = {&graph, arguments[0]},
               .b = {&graph, arguments[std::min<size_t>(1, arguments.size() - 1)]},
               .seed = {&graph, seed},
               .first = argument == 0,
               .last = argument + 1 == arguments.size()})
      .id;
}

bool flattens_pole(const Graph& graph, Id id, size_t argument) {
  const auto op = graph[id].op;
  const bool flattens = op == Op::Div ? argument == 1
                                      : op == Op::Exp || op == Op::Pow || op == Op::Tanh ||
                                            op == Op::Sigmoid || op == Op::Atan;
  return flattens && may_have_pole(graph, graph[id].arguments[argument]);
}

Expr zero_where_infinite(Expr value, Expr change) {
  return select(equal(apply(Op::Abs, value), value.like(INFINITY)), value.like(0), change);
}

Id largest_shares(Graph& graph, Id id) {
  const Id is_largest = graph.apply(Op::Equal, {graph[id].arguments[0], id});
  return graph.apply(Op::Div, {is_largest, graph.resize(is_largest, 1)});
}

std::vector<Id> tangents(Graph& graph, std::span<const Id> results,
                         const std::map<Id, Id>& directions, bool moves_layers) {
  Derivatives tangent(graph);
  for (const Id id : graph.needed_by(results)) {
    const auto& instruction = graph[id];
    const auto& arguments = instruction.arguments;
    if (const auto given = directions.find(id); given != directions.end())
      tangent.add(id, given->second);
    if (moves_layers && instruction.op == Op::Linear) {
      auto change = instruction.layer;
      change.is_change = true;
      tangent.add(id, graph.linear(change, arguments[0], instruction.index));
    }
    if (std::ranges::none_of(arguments, [&](Id argument) { return tangent.has(argument); }))
      continue;
    if (!is_elementwise(instruction.op)) {
      tangent.add(id, tangent_of_whole(graph, id, tangent));
      continue;
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!tangent.has(arguments[i])) continue;
      Expr change{&graph, tangent.at(arguments[i])};
      if (flattens_pole(graph, id, i)) change = zero_where_infinite({&graph, arguments[i]}, change);
      tangent.add(id, chain(graph, id, i, change.id));
    }
  }
  std::vector<Id> changes;
  for (const Id result : results) changes.push_back(tangent.at(result));
  return changes;
}

Adjoints adjoints(Graph& graph, std::span<const Id> results) {
  return ReverseSweep(graph, results).found;
}

}  // namespace odeon::compile
