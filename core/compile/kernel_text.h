#pragma once

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <string>

#include "odeon/core/compile/graph.h"

// Pieces of C++ that all kernels are written with.

namespace odeon::compile {

inline std::string cpp_literal(double value) {
  if (std::isnan(value)) return "ODEON_NAN";
  if (std::isinf(value)) return value > 0 ? "ODEON_INFINITY" : "-ODEON_INFINITY";
  return fmt::format("{:#}", value);
}

inline std::string kernel_expression(Op op, const std::array<std::string, 3>& operands) {
  return fmt::format(fmt::runtime(operation(op).kernel), operands[0], operands[1], operands[2]);
}

/// The same, and a look-up names its list.
std::string kernel_expression(const Instruction& instruction, std::array<std::string, 3> operands);

/// The lists of a graph's look-ups, and the functions that read them. Empty if it has none.
std::string kernel_lists(const Graph& graph, bool on_gpu);

}  // namespace odeon::compile
