#include "odeon/core/compile/kernel_check.h"

#include "odeon/core/compile/gpu/abi.h"

#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <array>

namespace odeon::compile {
namespace {

constexpr int64_t kCheckedTrajectories = 2;
constexpr int64_t kCheckedSteps = 2;

std::shared_ptr<const Schedule> beginning_of(const Schedule& schedule, int64_t trajectories) {
  auto slice = std::make_shared<Schedule>();
  const auto count = std::min(schedule.trajectories(), trajectories);
  slice->fixed = schedule.fixed.narrow(0, 0, count);
  slice->signals = std::cref(schedule.signals);
  for (int64_t n = 0; n < count; ++n) {
    slice->steps.push_back(std::min(schedule.steps[n], kCheckedSteps));
    slice->result_steps.push_back(static_cast<int32_t>(slice->steps.back()));
    slice->first_result.push_back(n + 1);
  }
  return slice;
}

/// Values, then derivatives.
std::array<Tensor, 2> sample(Executor& executor, Variant variant, std::vector<Tensor> inputs,
                             const std::shared_ptr<const Schedule>& schedule) {
  std::vector<Tensor> derivatives{at::zeros({1}, at::kDouble)};
  if (variant == Variant::Jacobian) {
    const auto order = [&](const Sensitivities& block) {
      return 1 + block.results.view({-1, 1, 1});
    };
    auto total = at::zeros({}, at::kDouble);
    executor.sensitivities(inputs[0], inputs[1], *schedule, [&](const Sensitivities& block) {
      total = total + (order(block) * block.jacobian).sum(0);
    });
    return {derivatives[0], total};
  }
  const at::AutoGradMode recording(variant == Variant::Gradient);
  const auto values = executor.run(inputs[0], inputs[1], schedule);
  if (variant == Variant::Gradient) {
    std::erase_if(inputs, [](const Tensor& input) { return !input.requires_grad(); });
    const auto seeds = at::linspace(1, 2, values.numel(), at::kDouble).view_as(values);
    const auto found = values.requires_grad()
                           ? torch::autograd::grad({values}, inputs, {seeds}, false, false, true)
                           : std::vector<Tensor>(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      derivatives.push_back((found[i].defined() ? found[i] : at::zeros_like(inputs[i])).flatten());
    }
  }
  return {values.detach(), at::cat(derivatives)};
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

void check_kernel(Executor& fused, Executor& eager, const KernelShape& shape, const Step& step,
                  const Tensor& initial, const Tensor& fitted, const Schedule& schedule) {
  // A GPU also sums over the threads of a block, and over blocks.
  const auto slice = beginning_of(
      schedule, kCheckedTrajectories +
                    (shape.on_gpu && shape.variant != Variant::Jacobian ? 2 * kOdeonBlock : 0));
  std::vector<Tensor> inputs{
      initial.detach().narrow(0, 0, slice->trajectories()).clone().requires_grad_(),
      fitted.detach().narrow(0, 0, slice->trajectories()).clone().requires_grad_()};
  inputs.insert(inputs.end(), step.weights.begin(), step.weights.end());
  const auto expected = sample(eager, shape.variant, inputs, slice);
  const auto found = sample(fused, shape.variant, inputs, slice);
  require_agreement(found[0], expected[0], shape, "values");
  require_agreement(found[1], expected[1], shape, "derivatives");
}

}  // namespace odeon::compile
