// In place of cuda.cpp, for a LibTorch without CUDA.
#include "odeon/core/compile/gpu/gpu.h"
#include "odeon/core/compile/graph.h"
#include "odeon/core/error.h"

namespace odeon {

std::string cuda_obstacle() {
  return "this Odeon was built without CUDA; docs/gpu.md says how to build it with";
}

int cuda_device_count() { return 0; }

Gpu cuda_gpu(int /*index*/) { throw InputError("no GPU can be used: " + cuda_obstacle()); }

Cubin compile_cuda(const std::string& /*source*/, int /*architecture*/) {
  throw compile::Unsupported(cuda_obstacle());
}

}  // namespace odeon
