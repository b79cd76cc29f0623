#include "odeon/core/compile/kernel_check.h"

#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <array>

#include "odeon/core/compile/eager/eager_executor.h"
#include "odeon/core/compile/eager/placement.h"
#include "odeon/core/compile/gpu/abi.h"

namespace odeon::compile {
namespace {

constexpr int64_t kCheckedTrajectories = 2;
constexpr int64_t kCheckedSteps = 2;

/// Values, then derivatives, on the CPU. The inputs are the carry, the fitted columns and the
/// weights.
std::array<Tensor, 2> sample(Executor& executor, at::Device device, Variant variant,
                             const std::vector<Tensor>& inputs,
                             const std::shared_ptr<const Schedule>& schedule) {
  const at::AutoGradMode recording(variant == Variant::Gradient);
  const auto initial = inputs[0].to(device);
  const auto fitted = inputs[1].to(device);
  std::vector<Tensor> derivatives{at::zeros({1}, at::kDouble)};
  if (variant == Variant::Jacobian) {
    auto total = at::zeros({}, at::kDouble);
    executor.sensitivities(initial, fitted, *schedule, [&](const Sensitivities& block) {
      total = total + ((1 + block.results.view({-1, 1, 1})) * block.jacobian).sum(0).cpu();
    });
    return {derivatives[0], total};
  }
  const auto values = executor.run(initial, fitted, schedule).cpu();
  if (variant == Variant::Gradient) {
    const auto seeds = at::linspace(1, 2, values.numel(), at::kDouble).view_as(values);
    const auto found = values.requires_grad()
                           ? torch::autograd::grad({values}, inputs, {seeds}, false, false, true)
                           : std::vector<Tensor>(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      derivatives.push_back(found[i].defined() ? found[i] : at::zeros_like(inputs[i]));
  }
  return {values.detach(), end_to_end(derivatives, at::kCPU)};
}

}  // namespace

void require_agreement(const Tensor& found, const Tensor& expected, const KernelShape& shape,
                       std::string_view what) {
  // Room for cancellation; a wrong kernel is far off.
  const double tolerance = shape.single_precision ? 1e-2 : 1e-7;
  const auto known = expected.isfinite();
  const auto size = at::where(known, expected, 0).abs().max().item<double>();
  const auto error = at::where(known, found - expected, 0).abs().max().item<double>();
  if (!(error <= tolerance * std::max(size, 1.0))) {
    throw Unsupported(fmt::format(
        "the kernel's {} differ from eager LibTorch's by {:.2g} in {:.2g}", what, error, size));
  }
}

void check_kernel(Executor& fused, at::Device device, const KernelShape& shape,
                  const std::shared_ptr<const Step>& step, const Tensor& initial,
                  const Tensor& fitted, const Schedule& schedule) {
  // A GPU also sums over the threads of a block, and over blocks.
  const bool sums_blocks = shape.on_gpu && shape.variant != Variant::Jacobian;
  const auto slice =
      schedule.beginning(kCheckedTrajectories + (sums_blocks ? 2 * kOdeonBlock : 0), kCheckedSteps);
  const auto variable = [&](const Tensor& all) {
    return all.detach().narrow(0, 0, slice->trajectories()).cpu().clone().requires_grad_();
  };
  std::vector inputs{variable(initial), variable(fitted)};
  std::ranges::copy_if(step->weights, std::back_inserter(inputs), &Tensor::requires_grad);
  const auto expected = [&] {
    const Placement on_cpu(at::kCPU);
    return sample(*make_eager_executor(step), at::kCPU, shape.variant, inputs, slice);
  }();
  const auto found = sample(fused, device, shape.variant, inputs, slice);
  require_agreement(found[0], expected[0], shape, "values");
  require_agreement(found[1], expected[1], shape, "derivatives");
}

}  // namespace odeon::compile
