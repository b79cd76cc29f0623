#include "odeon/core/compile/gpu/gpu_kernel.h"

#include "odeon/core/compile/emit.h"

// Embedded by the build.
extern "C" const char odeon_gpu_abi[], odeon_gpu_values[], odeon_gpu_entries[];

namespace odeon::compile {

GpuKernel::GpuKernel(KernelPlan its_plan, const KernelShape& shape, const Gpu& gpu,
                     const Recording* recording)
    : plan(std::move(its_plan)),
      layout(plan, shape),
      program(gpu.load(emit_kernel(plan, layout, recording,
                                   std::string(&odeon_gpu_abi[0]) + &odeon_gpu_values[0],
                                   &odeon_gpu_entries[0]))),
      doubles(at::device(gpu.device).dtype(at::kDouble)),
      reals(doubles.dtype(shape.single_precision ? at::kFloat : at::kDouble)) {}

DeviceInputs::DeviceInputs(const GpuKernel& kernel, const std::vector<double>& shared,
                           const Tensor& fitted)
    : fitted_(fitted.detach().contiguous()) {
  std::vector<double> weights(kernel.layout.weights);
  for (const auto& link : kernel.layout.weight_links) weights[link.packed] = shared[link.shared];
  std::vector<double> scalars;
  for (const auto* elements : {&kernel.plan.weight_elements, &kernel.plan.buffer_elements}) {
    for (const auto element : *elements) scalars.push_back(shared[element]);
  }
  weights_ = to_tensor(weights, {std::ssize(weights)}).to(kernel.reals);
  scalars_ = to_tensor(scalars, {std::ssize(scalars)}).to(kernel.doubles);
}

OdeonLaunch DeviceInputs::added_to(OdeonLaunch launch, int64_t first) const {
  launch.fitted = fitted_.const_data_ptr<double>() + first * fitted_.size(1);
  launch.scalars = scalars_.const_data_ptr<double>();
  launch.weights = weights_.const_data_ptr();
  return launch;
}

}  // namespace odeon::compile
