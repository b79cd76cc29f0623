#include "odeon/core/compile/gpu/cuda_versions.h"

#include <fmt/format.h>

#include <algorithm>

#include "odeon/core/compile/graph.h"

namespace odeon::compile {

std::string NvrtcTarget::name() const {
  return fmt::format("{}_{}", is_ptx ? "compute" : "sm", architecture);
}

NvrtcTarget nvrtc_target(int card, std::span<const int> supported) {
  int newest = 0;
  for (const int architecture : supported) {
    if (architecture <= card) newest = std::max(newest, architecture);
  }
  if (newest == 0)
    throw Unsupported(fmt::format("this CUDA no longer compiles for cards of sm_{}", card));
  return {newest, newest != card};
}

std::string driver_obstacle(int driver, int runtime) {
  if (driver == 0) return "no NVIDIA driver is loaded; check nvidia-smi";
  // Within a major version, any driver runs any runtime.
  const int needed = runtime / 1000;
  if (driver / 1000 >= needed) return {};
  return fmt::format(
      "the NVIDIA driver is too old: it runs CUDA up to {}.{}, and this LibTorch has CUDA {}.{}; "
      "install driver {} or newer, or build Odeon with a LibTorch for CUDA {}",
      driver / 1000, driver % 1000 / 10, needed, runtime % 1000 / 10, needed >= 13 ? 580 : 525,
      driver / 1000);
}

}  // namespace odeon::compile
