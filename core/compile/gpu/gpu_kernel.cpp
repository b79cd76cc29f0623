#include "odeon/core/compile/gpu/gpu_kernel.h"

#include <algorithm>

#include "odeon/core/compile/emit.h"

// Embedded by the build.
extern "C" const char odeon_gpu_abi[], odeon_gpu_values[], odeon_gpu_entries[];

namespace odeon::compile {

bool suits_one_thread(const Trace& trace, const KernelShape& shape, const Gpu& gpu) {
  // LibTorch has no Jacobians for a batch, so those take a thread whatever the width.
  constexpr int kWidestSquare = 64;
  // A unit's value before and after its activation, and its gradient.
  constexpr int64_t kValuesOfAUnit = 3;
  constexpr int64_t kShareOfMemory = 8;
  if (!gpu.load) return false;
  int64_t units = 0;
  for (const Id id : trace.graph.needed_by(trace.outputs)) {
    if (trace.graph[id].op != Op::Linear) continue;
    const auto& layer = trace.graph[id].layer;
    if (shape.variant != Variant::Jacobian && std::min(layer.rows, layer.columns) > kWidestSquare)
      return false;
    units += layer.rows;
  }
  const int64_t stack_bytes = units * kValuesOfAUnit * (shape.single_precision ? 4 : 8);
  return stack_bytes * gpu.resident_threads <= gpu.memory_bytes / kShareOfMemory;
}

GpuKernel::GpuKernel(KernelPlan its_plan, const KernelShape& shape, const Gpu& gpu,
                     const Recording* recording)
    : plan(std::move(its_plan)),
      layout(plan, shape),
      program(gpu.load(emit_kernel(plan, layout, recording,
                                   std::string(&odeon_gpu_abi[0]) + &odeon_gpu_values[0],
                                   &odeon_gpu_entries[0]))),
      doubles(at::device(gpu.device).dtype(at::kDouble)),
      reals(doubles.dtype(shape.single_precision ? at::kFloat : at::kDouble)) {
  std::vector<int64_t> weights(layout.weights);
  for (const auto& link : layout.weight_links) weights[link.packed] = link.shared + 1;
  weight_sources = to_indices(weights).to(gpu.device);
  scalar_sources =
      (at::cat({to_indices(plan.weight_elements), to_indices(plan.buffer_elements)}) + 1)
          .to(gpu.device);
}

DeviceInputs::DeviceInputs(const GpuKernel& kernel, const Step& step, const Tensor& fitted)
    : fitted_(fitted.detach().contiguous()),
      weight_scalars_(std::ssize(kernel.plan.weight_elements)) {
  const at::NoGradGuard no_gradients;
  // Tensors on the CPU are joined there, so that they come over in one copy.
  const auto joined = end_to_end(step.shared(), step.is_on_cpu() ? at::kCPU : fitted.device());
  const auto shared = at::constant_pad_nd(joined.to(fitted.device()), {1, 0});
  weights_ = shared.index_select(0, kernel.weight_sources).to(kernel.reals);
  scalars_ = shared.index_select(0, kernel.scalar_sources);
}

OdeonLaunch DeviceInputs::added_to(OdeonLaunch launch, int64_t first) const {
  launch.fitted = fitted_.const_data_ptr<double>() + first * fitted_.size(1);
  launch.scalars = scalars_.const_data_ptr<double>();
  launch.weights = weights_.const_data_ptr();
  return launch;
}

}  // namespace odeon::compile
