#include "odeon/core/solve/graph_queries.h"

#include <algorithm>

namespace odeon {

using compile::Id;
using compile::Source;

std::set<int64_t> states_read_by(const compile::Graph& graph, std::span<const Id> values) {
  std::set<int64_t> states;
  for (const Id id : graph.needed_by(values)) {
    if (graph[id].op == compile::Op::Input && graph[id].source == Source::Carry)
      states.insert(graph[id].index);
  }
  return states;
}

std::set<Id> watched_values(const compile::Graph& graph, std::span<const Id> results, Id time,
                            std::set<Id> moving, bool fixed_is_known) {
  using compile::Op;
  static const std::set kStraight{Op::Add,   Op::Sub,    Op::Neg,   Op::Mul,  Op::Div,
                                  Op::Mod,   Op::Min,    Op::Max,   Op::Abs,  Op::Less,
                                  Op::Equal, Op::Select, Op::Floor, Op::Sign, Op::LessEqual};
  std::set timed{time};
  std::set known{time};
  for (const Id id : graph.needed_by(results)) {
    const auto& [op, arguments] = std::tie(graph[id].op, graph[id].arguments);
    const auto count_in = [&](const std::set<Id>& set) {
      return std::ranges::count_if(arguments, [&](Id argument) { return set.contains(argument); });
    };
    if (op == Op::Input) {
      if (graph[id].source == Source::Fixed && fixed_is_known) known.insert(id);
      continue;
    }
    const bool is_timed = count_in(timed) > 0;
    const bool is_curved =
        is_timed && (!kStraight.contains(op) || (op == Op::Div && timed.contains(arguments[1])) ||
                     (op == Op::Mul && count_in(timed) == 2 && !graph.is_truth(arguments[0]) &&
                      !graph.is_truth(arguments[1])));
    if (is_timed) timed.insert(id);
    if (count_in(known) == std::ssize(arguments) && !is_curved && op != Op::Linear)
      known.insert(id);
    if (count_in(moving) > 0 || (is_timed && !known.contains(id))) moving.insert(id);
  }
  return moving;
}

bool is_scaled_truth(const compile::Graph& graph, Id value) {
  const auto& [op, factors] = std::tie(graph[value].op, graph[value].arguments);
  return graph.is_truth(value) ||
         (op == compile::Op::Mul && std::ranges::all_of(factors, [&](Id id) {
            return graph.is_truth(id) || graph.constant_value(id).has_value();
          }));
}

}  // namespace odeon
