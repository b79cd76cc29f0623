#include "odeon/core/compile/gpu/gpu_kernel.h"

#include <algorithm>
#include <regex>

#include "odeon/core/compile/emit.h"

// Embedded by the build.
extern "C" const char odeon_gpu_abi[], odeon_gpu_values[], odeon_gpu_entries[];

namespace odeon::compile {
namespace {

bool has_wide_layer(const KernelPlan& plan) {
  constexpr int kWidestSquare = 64;
  return std::ranges::any_of(plan.layers, [](const Layer& layer) {
    return std::min(layer.rows, layer.columns) > kWidestSquare;
  });
}

/// The driver reserves a kernel's stack for every thread that the card could hold. Nearly all of it
/// is the blocks that the generated functions declare.
bool stack_fits(const std::string& source, const KernelShape& shape, const Gpu& gpu) {
  constexpr int64_t kShareOfMemory = 8;
  static const std::regex declaration(R"(Block<(\d+)> \w+;)");
  int64_t values = 0;
  for (std::sregex_iterator found(source.begin(), source.end(), declaration), end; found != end;
       ++found)
    values += std::stoll((*found)[1]);
  const int64_t bytes = values * (shape.single_precision ? 4 : 8);
  return bytes * gpu.resident_threads <= gpu.memory_bytes / kShareOfMemory;
}

}  // namespace

std::shared_ptr<const GpuKernel> GpuKernel::build(KernelPlan plan, const KernelShape& shape,
                                                  const Gpu& gpu, const Recording* recording) {
  // LibTorch has no Jacobians for a batch, so those take a thread whatever the width.
  if (!gpu.load || (has_wide_layer(plan) && shape.variant != Variant::Jacobian)) return nullptr;
  KernelLayout layout(plan, shape);
  const auto source =
      emit_kernel(plan, layout, recording, std::string(&odeon_gpu_abi[0]) + &odeon_gpu_values[0],
                  &odeon_gpu_entries[0]);
  if (!stack_fits(source, shape, gpu)) return nullptr;

  std::vector<int64_t> weights(layout.weights);
  for (const auto& link : layout.weight_links) weights[link.packed] = link.shared + 1;
  const auto scalars =
      at::cat({to_indices(plan.weight_elements), to_indices(plan.buffer_elements)}) + 1;
  const auto doubles = at::device(gpu.device).dtype(at::kDouble);
  return std::make_shared<const GpuKernel>(
      GpuKernel{.plan = std::move(plan),
                .layout = std::move(layout),
                .program = gpu.load(source),
                .doubles = doubles,
                .reals = doubles.dtype(shape.single_precision ? at::kFloat : at::kDouble),
                .weight_sources = to_indices(weights).to(gpu.device),
                .scalar_sources = scalars.to(gpu.device)});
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
