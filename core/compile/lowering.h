#pragma once

#include <ATen/core/ivalue.h>

#include <functional>
#include <span>
#include <string_view>

#include "odeon/core/compile/arrays/elements.h"
#include "odeon/core/compile/graph.h"
#include "odeon/core/tensor.h"

namespace odeon::compile {

/// One call of a torch operator, with each tensor replaced by the ids of its elements.
struct Call {
  Graph& graph;
  const std::vector<c10::IValue>& arguments;
  at::ScalarType result_type;
};

/// Gives the ids of the result's elements.
using Lowering = std::function<Tensor(const Call&)>;

/// Applies `rule` to the elements of operands that broadcast.
Tensor map_elements(Graph& graph, const Rule& rule, const std::vector<Tensor>& operands);

/// Null if the operator has no lowering. Names are those of ATen, without `aten::`.
const Lowering* find_lowering(std::string_view name);

/// Whether the operator only moves, copies or drops elements of its first argument.
bool rearranges(std::string_view name);

/// Whether the operator uses just the shape of its first argument, as `zeros_like` does.
bool reads_only_shape(std::string_view name);

/// The elements of a contiguous tensor of ids.
inline std::span<int64_t> elements(const Tensor& ids) {
  return {ids.data_ptr<int64_t>(), static_cast<size_t>(ids.numel())};
}

inline std::vector<Id> id_list(const Tensor& ids) {
  const auto contiguous = ids.contiguous();
  return {elements(contiguous).begin(), elements(contiguous).end()};
}

}  // namespace odeon::compile
