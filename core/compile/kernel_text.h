#pragma once

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <string>

#include "odeon/core/compile/operations.h"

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

}  // namespace odeon::compile
