#pragma once

#include "odeon/core/compile/executor.h"
#include "odeon/core/compile/layout.h"

namespace odeon::compile {

/// What `check_kernel` does, for the Jacobians of arrays. Eager LibTorch would take a backward pass
/// for each of thousands of outputs, so one mix of them is compared.
void check_array_jacobians(Executor& fused, const KernelShape& shape,
                           const std::shared_ptr<const Step>& step, const Tensor& initial,
                           const Tensor& fitted, const Schedule& schedule);

}  // namespace odeon::compile
