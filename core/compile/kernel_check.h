#pragma once

#include "odeon/core/compile/executor.h"
#include "odeon/core/compile/layout.h"

namespace odeon::compile {

/// Runs the first steps of the first trajectories on both executors, with the derivatives that the
/// kernel's variant has. Throws Unsupported if they differ by more than rounding explains.
void check_kernel(Executor& fused, Executor& eager, const KernelShape& shape, const Step& step,
                  const Tensor& initial, const Tensor& fitted, const Schedule& schedule);

}  // namespace odeon::compile
