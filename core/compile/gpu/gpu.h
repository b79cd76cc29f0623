#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <string>

struct OdeonLaunch;

namespace odeon {

/// Queues one entry of a loaded kernel, with a thread for each trajectory, and does not wait for
/// it.
using GpuProgram = std::function<void(const char* entry, const OdeonLaunch& launch)>;

/// A device whose memory LibTorch manages, and a way to run CUDA source on it.
struct Gpu {
  at::Device device;
  std::function<GpuProgram(const std::string& source)> load;
  bool only_where_faster = false;  ///< Leaves small batches on the CPU.
};

/// Why no CUDA device can be used; empty if one can.
std::string cuda_obstacle();
int cuda_device_count();

/// Runs kernels on LibTorch's current stream. Throws InputError if there is no such device.
Gpu cuda_gpu(int index = 0);

struct Cubin {
  std::string bytes;
  std::string log;  ///< With the registers and the spills of each entry.
};

/// Compiles with NVRTC for an architecture such as 90, which needs no GPU. Throws Unsupported.
Cubin compile_cuda(const std::string& source, int architecture);

}  // namespace odeon
