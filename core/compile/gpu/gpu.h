#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <string>

struct OdeonLaunch;

namespace odeon {

/// Queues one entry of a loaded kernel, with a thread for each trajectory, and does not wait for
/// it. Throws Unsupported if it cannot be launched.
using GpuProgram = std::function<void(const char* entry, const OdeonLaunch& launch)>;

/// A device whose memory LibTorch manages, and a way to run CUDA source on it.
struct Gpu {
  at::Device device;
  std::function<GpuProgram(const std::string& source)> load;  ///< Empty if there is none.
  std::string name;
  int64_t memory_bytes = 0;
  int64_t processors = 0;        ///< Streaming multiprocessors.
  int64_t resident_threads = 0;  ///< The driver reserves a kernel's stack for each of them.

  /// Leaves work on the CPU unless a measurement shows that it is faster here.
  bool only_where_faster = false;
  /// About what starting CUDA and compiling for it take. Shorter work is not even measured here.
  double start_seconds = 3;

  /// With fewer, a part of it stays idle: each processor takes two blocks of threads at a time.
  int64_t filling_rows() const { return 128 * processors; }
};

/// Fewer rows than this are a small fraction of any GPU, so it is not tried for them.
constexpr int64_t kFewestGpuRows = 256;

/// Why no CUDA device can be used; empty if one can.
std::string cuda_obstacle();
int cuda_device_count();

/// Runs kernels on LibTorch's current stream. Throws InputError if there is no such device.
Gpu cuda_gpu(int index = 0);

struct Cubin {
  std::string bytes;  ///< Machine code, or PTX for a card that is newer than NVRTC.
  std::string log;    ///< With the registers and the spills of each entry.
};

/// Compiles with NVRTC for an architecture such as 90, which needs no GPU. Throws Unsupported.
Cubin compile_cuda(const std::string& source, int architecture);

}  // namespace odeon
