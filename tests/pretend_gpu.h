#pragma once

#include "odeon/core/compile/gpu/gpu.h"

namespace odeon::test {

/// The machine's GPU if it has one, and otherwise a pretence: a LibTorch device that refuses
/// tensors of the CPU as CUDA does, and runs kernels' CUDA source on the host, thread by thread.
///
/// In a build with CUDA, each kernel is also compiled for sm_80 and sm_90. With `must_not_spill`,
/// it fails the test if it spills registers.
Gpu test_gpu(bool must_not_spill = false);

}  // namespace odeon::test
