#pragma once

#include "odeon/core/compile/executor.h"
#include "odeon/core/compile/gpu/gpu.h"
#include "odeon/core/compile/layout.h"

namespace odeon::compile {

/// Takes and gives tensors on the GPU. Only the methods that suit the variant may be called. Throws
/// Unsupported if the kernel cannot be built.
std::unique_ptr<Executor> make_gpu_executor(std::shared_ptr<const Step> step, const Trace& trace,
                                            const KernelShape& shape, const Gpu& gpu);

/// Runs the traced step through LibTorch, operation by operation, on the device of its arguments.
/// Unlike the step's own function, the graph holds no tensor that could be on another device.
std::unique_ptr<Executor> make_graph_executor(const std::shared_ptr<const Step>& step,
                                              const Trace& trace);

}  // namespace odeon::compile
