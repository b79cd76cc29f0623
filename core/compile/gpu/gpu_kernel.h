#pragma once

#include <memory>

#include "odeon/core/compile/gpu/abi.h"
#include "odeon/core/compile/gpu/gpu.h"
#include "odeon/core/compile/layout.h"
#include "odeon/core/compile/recording.h"

namespace odeon::compile {

/// A compiled and loaded kernel.
struct GpuKernel {
  /// Null if the work is too much for one thread, so that LibTorch's matrix products must do it.
  /// `recording` is that of a program, or null for a step. Throws Unsupported if it cannot be
  /// built.
  static std::shared_ptr<const GpuKernel> build(KernelPlan plan, const KernelShape& shape,
                                                const Gpu& gpu,
                                                const Recording* recording = nullptr);

  KernelPlan plan;
  KernelLayout layout;
  GpuProgram program;
  at::TensorOptions doubles;
  at::TensorOptions reals;
  /// For each packed weight and each scalar, its place among the shared elements, which are counted
  /// from 1. Padding has 0.
  Tensor weight_sources, scalar_sources;
};

/// The shared tensors and the fitted values of one call, on the device.
class DeviceInputs {
 public:
  DeviceInputs(const GpuKernel& kernel, const Step& step, const Tensor& fitted);

  /// `launch` with these inputs, for trajectories from `first` on.
  OdeonLaunch added_to(OdeonLaunch launch, int64_t first = 0) const;
  /// The elements of the buffers that are used as scalars.
  Tensor buffer_scalars() const { return scalars_.slice(0, weight_scalars_); }

 private:
  Tensor fitted_, weights_, scalars_;
  int64_t weight_scalars_;
};

}  // namespace odeon::compile
