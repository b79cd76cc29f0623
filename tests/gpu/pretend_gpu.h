#pragma once

#include <map>
#include <vector>

#include "odeon/core/compile/gpu/gpu.h"

namespace odeon::test {

/// The machine's GPU if it has one, and otherwise a pretence: a LibTorch device that refuses
/// tensors of the CPU as CUDA does, whose memory the host cannot read, and that runs kernels' CUDA
/// source on the host, thread by thread. It has the sizes of an H100.
///
/// In a build with CUDA, each kernel is also compiled for sm_80 and sm_90. With `must_not_spill`,
/// it fails the test if it spills registers.
Gpu test_gpu(bool must_not_spill = false);

/// What the pretended device has been asked to do.
struct GpuMeter {
  std::vector<int64_t> reads;  ///< For each time that the host waited, how many numbers it got.
  int64_t numbers_written = 0;
  std::map<std::string, int> launches;
  int64_t bytes_in_use = 0;
  int64_t most_bytes = 0;
  int64_t capacity = int64_t{1} << 32;
};
GpuMeter& gpu_meter();

}  // namespace odeon::test
