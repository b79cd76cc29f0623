#pragma once

#include <map>
#include <span>
#include <vector>

#include "odeon/core/compile/graph.h"

namespace odeon::compile {

/// The inputs that gradients reach.
constexpr Sources kDifferentiable = mask(Source::Carry, Source::Fitted, Source::Weight);

/// Forward mode: how `results` change when each key of `directions` changes by its value. With
/// `moves_layers`, their weights change too; see Layer::is_change.
std::vector<Id> tangents(Graph& graph, std::span<const Id> results,
                         const std::map<Id, Id>& directions, bool moves_layers = false);

/// `seed` times the partial derivative of an elementwise instruction along one argument.
Id chain(Graph& graph, Id id, size_t argument, Id seed);

/// Whether an argument may be infinite where the instruction is finite and flat, as in
/// `1 / (1 + k / x)` at x = 0. Forward mode must then not multiply an infinite change by 0.
bool flattens_pole(const Graph& graph, Id id, size_t argument);
Expr zero_where_infinite(Expr value, Expr change);
/// The derivative of a Largest along each element. As in torch, ties share it equally.
Id largest_shares(Graph& graph, Id id);

struct Adjoints {
  std::map<Id, Id> of_inputs;
  std::vector<Id> of_layers;  ///< Outer instructions.
};

/// Reverse mode, with the gradient at result i taken from input i of Source::Seed. Arrays have
/// one result.
Adjoints adjoints(Graph& graph, std::span<const Id> results);

}  // namespace odeon::compile
