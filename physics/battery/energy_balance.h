#pragma once

#include <string>

#include "odeon/core/tensor.h"

namespace odeon {

/// Physics::implausible for a battery that is offered `solar - load + other` and is seen to take
/// `stored`, each `[samples]` in kW. Losses, limits and a controller pass; a wrong unit or sign
/// does not.
std::string implausible_balance(const Tensor& solar, const Tensor& load, const Tensor& other,
                                const Tensor& stored);

}  // namespace odeon
