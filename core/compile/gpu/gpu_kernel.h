#pragma once

#include "odeon/core/compile/gpu/abi.h"
#include "odeon/core/compile/gpu/gpu.h"
#include "odeon/core/compile/layout.h"
#include "odeon/core/compile/recording.h"

namespace odeon::compile {

/// A compiled and loaded kernel.
struct GpuKernel {
  /// `recording` is that of a program, or null for a step.
  GpuKernel(KernelPlan its_plan, const KernelShape& shape, const Gpu& gpu,
            const Recording* recording = nullptr);

  KernelPlan plan;
  KernelLayout layout;
  GpuProgram program;
  at::TensorOptions doubles;
  at::TensorOptions reals;
};

/// The shared tensors and the fitted values of one call, on the device.
class DeviceInputs {
 public:
  DeviceInputs(const GpuKernel& kernel, const std::vector<double>& shared, const Tensor& fitted);

  /// `launch` with these inputs, for trajectories from `first` on.
  OdeonLaunch added_to(OdeonLaunch launch, int64_t first = 0) const;

 private:
  Tensor fitted_, weights_, scalars_;
};

}  // namespace odeon::compile
