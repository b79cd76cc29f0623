#include "odeon/core/compile/kernel_check.h"

#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "odeon/core/compile/cpu/cpu_executor.h"
#include "odeon/core/compile/eager/eager_executor.h"
#include "odeon/core/compile/eager/placement.h"
#include "odeon/core/compile/gpu/abi.h"
#include "odeon/core/compile/trace.h"

namespace odeon::compile {
namespace {

constexpr int64_t kCheckedTrajectories = 2;
constexpr int64_t kCheckedSteps = 2;

struct CheckedResults {
  Tensor values;  ///< `[trajectories, outputs]`
  Tensor derivatives;
};

/// On the CPU. The inputs are the carry, the fitted columns and the weights.
CheckedResults sample(Executor& executor, at::Device device, Variant variant,
                      const std::vector<Tensor>& inputs,
                      const std::shared_ptr<const Schedule>& schedule) {
  const at::AutoGradMode recording(variant == Variant::Gradient);
  const auto initial = inputs[0].to(device);
  const auto fitted = inputs[1].to(device);
  std::vector<Tensor> derivatives{at::zeros({1}, at::kDouble)};
  if (variant == Variant::Jacobian) {
    auto total = at::zeros({}, at::kDouble);
    Tensor values;
    executor.sensitivities(initial, fitted, *schedule, [&](const Sensitivities& block) {
      if (!values.defined())
        values = at::zeros({initial.size(0), block.values.size(1)}, at::kDouble);
      values.index_copy_(0, block.results.to(at::kCPU, at::kLong), block.values.cpu());
      total = total + ((1 + block.results.view({-1, 1, 1})) * block.jacobian).sum(0).cpu();
    });
    return {values, total};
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

/// The first steps of a few trajectories, with eager LibTorch's results.
class KernelTrial {
 public:
  KernelTrial(std::shared_ptr<const Step> step, Variant variant, const Tensor& initial,
              const Tensor& fitted, std::shared_ptr<const Schedule> schedule)
      : step_(std::move(step)), variant_(variant), schedule_(std::move(schedule)) {
    for (const auto& all : {initial, fitted}) {
      const auto rows = all.detach().narrow(0, 0, schedule_->trajectories());
      inputs_.push_back(rows.cpu().clone().requires_grad_());
    }
    std::ranges::copy_if(step_->weights, std::back_inserter(inputs_), &Tensor::requires_grad);
    const Placement on_cpu(at::kCPU);
    expected_ = run(*make_eager_executor(step_), at::kCPU, variant_);
  }

  CheckedResults run(Executor& executor, at::Device device, Variant variant) const {
    return sample(executor, device, variant, inputs_, schedule_);
  }
  const CheckedResults& expected() const { return expected_; }
  Tensor start() const { return inputs_[0].detach(); }

  /// The same from nearby. At an equilibrium, a rate is only the rounding error of large terms,
  /// which kernels do not share with LibTorch. A wrong rate stays wrong nearby.
  KernelTrial displaced() const {
    const auto moved = [](const Tensor& values) {
      const auto uneven = at::arange(values.numel(), at::kDouble).cos().view_as(values);
      return values.detach() * (1 + 1e-3 * uneven);
    };
    return {step_, variant_, moved(inputs_[0]), moved(inputs_[1]), schedule_};
  }

  /// For each column, whether `found` shows that the steps change it as they should.
  Tensor confirms_changes(const Tensor& found, bool single_precision) const {
    const auto known = expected_.values.isfinite() & start().isfinite();
    const auto largest = [&](const Tensor& values) {
      return at::where(known, values, 0).abs().amax(0);
    };
    const auto size = largest(start());
    const auto change = largest(expected_.values - start());
    const auto error = largest(found - expected_.values);
    // A column that starts at zero has no size of its own to judge rounding by.
    const auto negligible = 1e-10 * at::where(size > 0, size, 1);
    if (!single_precision) return error <= 1e-3 * change + negligible;

    const auto rounding = 2 * kCheckedSteps * std::numeric_limits<float>::epsilon() * size;
    const auto is_visible = (change >= 20 * rounding) | (change <= negligible);
    return is_visible & (error <= 1e-2 * change + rounding);
  }

 private:
  std::shared_ptr<const Step> step_;
  Variant variant_;
  std::shared_ptr<const Schedule> schedule_;
  std::vector<Tensor> inputs_;
  CheckedResults expected_;
};

/// The first column whose change is confirmed neither by `found` nor from a displaced start.
std::optional<int64_t> doubtful_column(const KernelTrial& trial, const Tensor& found,
                                       Executor& kernel, at::Device device,
                                       const KernelShape& shape) {
  auto confirmed = trial.confirms_changes(found, shape.single_precision);
  if (confirmed.all().item<bool>()) return std::nullopt;
  const auto nearby = trial.displaced();
  const auto found_nearby = nearby.run(kernel, device, shape.variant).values;
  confirmed = confirmed | nearby.confirms_changes(found_nearby, shape.single_precision);
  if (confirmed.all().item<bool>()) return std::nullopt;
  return (~confirmed).nonzero()[0].item<int64_t>();
}

/// Float32 cannot tell a wrong rate from cancellation, nor show a change below its rounding. The
/// same trace in float64 can, and training compiles that kernel anyway, for its results.
std::optional<int64_t> doubtful_column_in_float64(const KernelTrial& trial,
                                                  const std::shared_ptr<const Step>& step,
                                                  int64_t trajectories) {
  const auto traced = trace(*step);
  const auto shape = choose_shape(Variant::Values, false, trajectories, traced);
  std::unique_ptr<Executor> kernel;
  try {
    kernel = make_cpu_executor(step, traced, shape);
  } catch (const Unsupported&) {
    // A GPU's kernels need no host compiler, and its absence says nothing against them.
    return std::nullopt;
  }
  return doubtful_column(trial, trial.run(*kernel, at::kCPU, shape.variant).values, *kernel,
                         at::kCPU, shape);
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
  const KernelTrial trial(step, shape.variant, initial, fitted, slice);
  const auto found = trial.run(fused, device, shape.variant);
  require_agreement(found.values, trial.expected().values, shape, "values");
  require_agreement(found.derivatives, trial.expected().derivatives, shape, "derivatives");

  const bool results_are_next_carry = found.values.sizes() == trial.start().sizes();
  if (!results_are_next_carry) return;
  auto column = doubtful_column(trial, found.values, fused, device, shape);
  if (column && shape.single_precision)
    column = doubtful_column_in_float64(trial, step, initial.size(0));
  if (column) {
    throw Unsupported(fmt::format(
        "the kernel's values differ from eager LibTorch's in how the first steps change column {}",
        *column));
  }
}

}  // namespace odeon::compile
