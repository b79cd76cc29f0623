#pragma once

#include "odeon/core/compile/executor.h"
#include "odeon/core/compile/gpu/gpu.h"
#include "odeon/core/compile/layout.h"

namespace odeon::compile {

/// Only the methods that suit the variant may be called. It is null, or throws, as
/// `GpuKernel::build` does.
std::unique_ptr<Executor> make_gpu_executor(std::shared_ptr<const Step> step, const Trace& trace,
                                            const KernelShape& shape, const Gpu& gpu);

}  // namespace odeon::compile
