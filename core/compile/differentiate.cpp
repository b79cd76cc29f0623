#include "odeon/core/compile/differentiate.h"

#include <algorithm>
#include <ranges>

namespace odeon::compile {
namespace {

/// Derivatives by instruction. One that is absent is zero, and costs nothing.
class Derivatives {
 public:
  explicit Derivatives(Graph& graph) : graph_(graph) {}

  bool has(Id id) const { return values_.contains(id); }
  Id at(Id id) const { return has(id) ? values_.at(id) : graph_.constant(0); }

  void add(Id id, Id contribution) {
    if (graph_.constant_value(contribution) == 0.0) return;
    values_[id] = has(id) ? graph_.apply(Op::Add, {at(id), contribution}) : contribution;
  }

 private:
  Graph& graph_;
  std::map<Id, Id> values_;
};

/// `seed` times the partial derivative of an elementwise instruction along one argument.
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

Layer without_bias(Layer layer, bool transposed) {
  layer.bias = -1;
  layer.transposed = transposed;
  return layer;
}

}  // namespace

std::vector<Id> tangents(Graph& graph, std::span<const Id> results,
                         const std::map<Id, Id>& directions) {
  Derivatives tangent(graph);
  for (const auto& [id, direction] : directions) tangent.add(id, direction);
  for (const Id id : graph.needed_by(results)) {
    const auto& instruction = graph[id];
    const auto& arguments = instruction.arguments;
    if (std::ranges::none_of(arguments, [&](Id argument) { return tangent.has(argument); }))
      continue;
    if (instruction.op == Op::Pack) {
      std::vector<Id> elements;
      for (const Id argument : arguments) elements.push_back(tangent.at(argument));
      tangent.add(id, graph.pack(elements));
    } else if (instruction.op == Op::Pick) {
      tangent.add(id, graph.pick(tangent.at(arguments[0]), instruction.index));
    } else if (instruction.op == Op::Linear) {
      tangent.add(id,
                  graph.linear(without_bias(instruction.layer, false), tangent.at(arguments[0])));
    } else {
      for (size_t i = 0; i < arguments.size(); ++i) {
        if (tangent.has(arguments[i]))
          tangent.add(id, chain(graph, id, i, tangent.at(arguments[i])));
      }
    }
  }
  std::vector<Id> changes;
  for (const Id result : results) changes.push_back(tangent.at(result));
  return changes;
}

Adjoints adjoints(Graph& graph, std::span<const Id> results) {
  const auto order = graph.needed_by(results);
  const auto active = [&](Id id) { return (graph.sources(id) & kDifferentiable) != 0; };
  Derivatives adjoint(graph);
  for (int64_t i = 0; const Id result : results)
    adjoint.add(result, graph.input(Source::Seed, i++));

  Adjoints found;
  std::map<Id, std::vector<Id>> picked;  // Gradients of a vector's elements, to be packed once.
  for (const Id id : std::views::reverse(order)) {
    if (picked.contains(id)) adjoint.add(id, graph.pack(picked[id]));
    if (!active(id) || !adjoint.has(id)) continue;
    const auto& instruction = graph[id];
    const auto& arguments = instruction.arguments;
    const Id seed = adjoint.at(id);
    if (instruction.op == Op::Input) {
      found.of_inputs[id] = seed;
    } else if (instruction.op == Op::Pick) {
      auto& elements = picked[arguments[0]];
      elements.resize(graph[arguments[0]].width, graph.constant(0));
      elements[instruction.index] = seed;
    } else if (instruction.op == Op::Linear) {
      adjoint.add(arguments[0], graph.linear(without_bias(instruction.layer, true), seed));
      found.of_layers.push_back(graph.outer(instruction.layer, seed, arguments[0]));
    } else {
      for (size_t i = 0; i < arguments.size(); ++i) {
        if (!active(arguments[i])) continue;
        adjoint.add(arguments[i], instruction.op == Op::Pack
                                      ? graph.pick(seed, static_cast<int64_t>(i))
                                      : chain(graph, id, i, seed));
      }
    }
  }
  return found;
}

}  // namespace odeon::compile
