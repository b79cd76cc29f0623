#pragma once

#include <functional>
#include <span>

#include "odeon/core/compile/graph.h"
#include "odeon/core/tensor.h"

// In a trace of arrays, each element of a tensor refers to one element of an instruction. Slices
// and the like only rearrange those references. An instruction that moves values is made when an
// operation needs its operand as one vector.

namespace odeon::compile {

/// For a scalar, this is its id.
inline int64_t reference(Id id, int64_t element) { return id + (element << 32); }
inline Id instruction_of(int64_t reference) { return static_cast<Id>(reference); }
inline int64_t element_of(int64_t reference) { return reference >> 32; }

std::optional<double> constant_at(const Graph& graph, int64_t reference);
/// To all elements of an instruction, or to a scalar again and again.
Tensor references_to(const Graph& graph, Id id, at::IntArrayRef shape);
/// The elements as one vector.
Id vector_of(Graph& graph, const Tensor& references);
/// The same, or a scalar if they are all one.
Id operand_of(Graph& graph, const Tensor& references);

/// The operands of an elementwise call, in the operator's order. One left out has no graph.
using Operands = const std::vector<Expr>&;
using Rule = std::function<Expr(Operands)>;

/// Applies `rule` once, to whole vectors.
Tensor map_arrays(Graph& graph, const Rule& rule, const std::vector<Tensor>& operands);
/// These keep the dimension.
Tensor sum_arrays(Graph& graph, const Tensor& references, int64_t dim);
Tensor largest_of_arrays(Graph& graph, const Tensor& references, int64_t dim);
/// Sums `a * b`, which broadcast, over `dim`. Products with a constant zero are left out.
Tensor contract_arrays(Graph& graph, const Tensor& a, const Tensor& b, int64_t dim);
/// From `[cells, inputs]` to `[cells, outputs]`.
Tensor layer_of_arrays(Graph& graph, const Layer& layer, const Tensor& references);

}  // namespace odeon::compile
