#include "odeon/core/solve/signs.h"

#include <algorithm>

#include "odeon/core/compile/graph_function.h"

namespace odeon {
namespace {

using compile::Expr;
using compile::Graph;
using compile::Id;
using compile::Op;

/// Repeated squares have more factors than could be listed.
constexpr size_t kMostFactors = 32;

struct Factor {
  Id value;
  bool divides;
};

std::vector<Factor> factors_of(Graph& graph, Id product) {
  std::vector<Factor> factors{{product, false}};
  for (size_t i = 0; i < factors.size() && factors.size() < kMostFactors;) {
    const auto& [op, x] = std::tie(graph[factors[i].value].op, graph[factors[i].value].arguments);
    if (op != Op::Mul && op != Op::Div && op != Op::Neg) {
      ++i;
      continue;
    }
    factors[i].value = x[0];
    factors.push_back(
        {op == Op::Neg ? graph.constant(-1) : x[1], factors[i].divides != (op == Op::Div)});
  }
  return factors;
}

/// The v of `abs(v)` or `sqrt(v^2)`.
std::optional<Id> inside_magnitude(const Graph& graph, Id value) {
  const auto& [op, x] = std::tie(graph[value].op, graph[value].arguments);
  if (op == Op::Abs) return x[0];
  if (op != Op::Sqrt || graph[x[0]].op != Op::Mul) return std::nullopt;
  const auto& squared = graph[x[0]].arguments;
  return squared[0] == squared[1] ? std::optional(squared[0]) : std::nullopt;
}

std::optional<Id> with_sign(Graph& graph, Id product) {
  auto factors = factors_of(graph, product);
  for (auto magnitude = factors.begin(); magnitude != factors.end(); ++magnitude) {
    const auto inside = inside_magnitude(graph, magnitude->value);
    const auto partner = std::ranges::find_if(factors, [&](const Factor& factor) {
      return factor.value == inside && factor.divides != magnitude->divides;
    });
    if (partner == factors.end()) continue;
    auto result = apply(Op::Sign, Expr{&graph, partner->value});
    magnitude->value = partner->value = graph.constant(1);
    for (const auto& [value, divides] : factors)
      result = apply(divides ? Op::Div : Op::Mul, result, Expr{&graph, value});
    return result.id;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Id> spell_out_signs(Graph& graph, std::span<const Id> results) {
  const auto rule = [&](Id id, const std::vector<Id>& rewritten) -> std::optional<Id> {
    const auto& [op, x] = std::tie(graph[id].op, graph[id].arguments);
    if ((op != Op::Mul && op != Op::Div) || graph[id].width > 1) return std::nullopt;
    return with_sign(graph, graph.apply(op, {rewritten[x[0]], rewritten[x[1]]}));
  };
  return compile::rewrite(graph, graph, results, rule);
}

}  // namespace odeon
