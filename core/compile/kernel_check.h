#pragma once

#include "odeon/core/compile/executor.h"
#include "odeon/core/compile/layout.h"

namespace odeon::compile {

/// Throws Unsupported if a kernel's results differ from eager's by more than rounding explains.
void require_agreement(const Tensor& found, const Tensor& expected, const KernelShape& shape,
                       std::string_view what);

/// Runs the first steps of the first trajectories on a kernel and eagerly on the CPU, with the
/// derivatives that the kernel's variant has. Throws Unsupported unless they agree. Short steps
/// change a state little, so the change of each column is compared too. Where float32 leaves that
/// in doubt, a float64 kernel of the same step is compiled to decide.
void check_kernel(Executor& fused, at::Device device, const KernelShape& shape,
                  const std::shared_ptr<const Step>& step, const Tensor& initial,
                  const Tensor& fitted, const Schedule& schedule);

}  // namespace odeon::compile
