#pragma once

#include <ATen/core/ivalue.h>

#include <optional>
#include <span>
#include <string_view>

#include "odeon/core/tensor.h"

namespace odeon::compile {

/// Computes an operator that has no lowering by others that have one. Empty if it cannot. Names are
/// those of ATen, without `aten::`.
std::optional<Tensor> decompose(std::string_view name, std::span<const c10::IValue> arguments);

}  // namespace odeon::compile
