#include "odeon/core/compile/reversible.h"

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>

#include "odeon/core/compile/eager/eager_executor.h"

namespace odeon::compile {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct SavedPass : torch::CustomClassHolder {
  SavedPass(std::unique_ptr<ReversiblePass> kept, std::shared_ptr<const Step> its_step,
            std::shared_ptr<const Schedule> its_schedule)
      : pass(std::move(kept)), step(std::move(its_step)), schedule(std::move(its_schedule)) {}
  std::unique_ptr<ReversiblePass> pass;
  std::shared_ptr<const Step> step;
  std::shared_ptr<const Schedule> schedule;
};

/// The backward pass as a graph, for second derivatives: the scan runs again, eagerly.
variable_list differentiable_backward(const SavedPass& saved, variable_list inputs,
                                      const Tensor& seed) {
  const variable_list upstream{inputs[0], inputs[1]};
  inputs[0] = inputs[0].view_as(inputs[0]);
  inputs[1] = inputs[1].view_as(inputs[1]);
  const auto results = make_eager_executor(saved.step)->run(inputs[0], inputs[1], saved.schedule);
  auto gradients = gradients_along({results}, {seed}, inputs);
  // Autograd itself goes on from the first two inputs to any weight they were made from.
  const auto twice = gradients_along(upstream, gradients, saved.step->weights);
  for (size_t i = 0; i < twice.size(); ++i) {
    if (twice[i].defined()) gradients[i + 2] = gradients[i + 2] - twice[i];
  }
  return gradients;
}

/// Its inputs are the initial carry, the fitted columns, then the weights.
struct FusedScan : torch::autograd::Function<FusedScan> {
  static Tensor forward(AutogradContext* context, at::TensorList inputs,
                        const c10::intrusive_ptr<SavedPass>& saved) {
    context->save_for_backward(inputs.vec());
    context->saved_data["pass"] = c10::IValue::make_capsule(saved);
    return saved->pass->forward(inputs[0]);
  }

  static variable_list backward(AutogradContext* context, const variable_list& seeds) {
    const auto saved =
        c10::static_intrusive_pointer_cast<SavedPass>(context->saved_data["pass"].toCapsule());
    variable_list gradients;
    if (at::GradMode::is_enabled()) {
      TORCH_CHECK(saved->schedule, "a loss that a kernel computed has no second derivatives");
      gradients = differentiable_backward(*saved, context->get_saved_variables(), seeds[0]);
    } else {
      const auto found = saved->pass->reverse(seeds[0]);
      gradients = {found.initial, found.fitted};
      auto all = found.weights;
      for (int64_t offset = 0; const auto& weight : saved->step->weights) {
        if (all.device() != weight.device()) all = all.to(weight.device());
        gradients.push_back(
            all.as_strided(weight.sizes(), c10::contiguous_strides(weight.sizes()), offset));
        offset += weight.numel();
      }
    }
    gradients.emplace_back();
    return gradients;
  }
};

class FinishedPass final : public ReversiblePass {
 public:
  FinishedPass(Tensor value, PassGradients gradients)
      : value_(std::move(value)), gradients_(std::move(gradients)) {}

  // Autograd's node holds this pass, so the pass must not hold that node's result.
  Tensor forward(const Tensor& /*initial*/) override { return std::exchange(value_, {}); }
  PassGradients reverse(const Tensor& seed) const override {
    if (seed.item<double>() == 1) return gradients_;
    return {seed * gradients_.initial, seed * gradients_.fitted, seed * gradients_.weights};
  }

 private:
  Tensor value_;
  PassGradients gradients_;
};

}  // namespace

std::vector<Tensor> gradients_along(const std::vector<Tensor>& outputs,
                                    const std::vector<Tensor>& seeds,
                                    const std::vector<Tensor>& inputs) {
  std::vector<Tensor> live_outputs;
  std::vector<Tensor> live_seeds;
  std::vector<Tensor> live_inputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].requires_grad() || !seeds[i].defined()) continue;
    live_outputs.push_back(outputs[i]);
    live_seeds.push_back(seeds[i]);
  }
  std::ranges::copy_if(inputs, std::back_inserter(live_inputs),
                       [](auto& x) { return x.requires_grad(); });
  std::vector<Tensor> gradients(inputs.size());
  if (live_outputs.empty() || live_inputs.empty()) return gradients;
  const auto found = torch::autograd::grad(live_outputs, live_inputs, live_seeds, true,
                                           at::GradMode::is_enabled(), true);
  for (size_t i = 0, next = 0; i < inputs.size(); ++i) {
    if (inputs[i].requires_grad()) gradients[i] = found[next++];
  }
  return gradients;
}

Tensor run_under_autograd(std::unique_ptr<ReversiblePass> pass,
                          const std::shared_ptr<const Step>& step, const Tensor& initial,
                          const Tensor& fitted, const std::shared_ptr<const Schedule>& schedule) {
  variable_list inputs{initial, fitted};
  inputs.insert(inputs.end(), step->weights.begin(), step->weights.end());
  return FusedScan::apply(at::TensorList(inputs),
                          c10::make_intrusive<SavedPass>(std::move(pass), step, schedule));
}

Tensor with_known_gradients(Tensor value, PassGradients gradients,
                            const std::shared_ptr<const Step>& step, const Tensor& initial,
                            const Tensor& fitted) {
  return run_under_autograd(std::make_unique<FinishedPass>(std::move(value), std::move(gradients)),
                            step, initial, fitted, nullptr);
}

}  // namespace odeon::compile
