#include "odeon/core/compile/eager/eager_executor.h"

#include <torch/csrc/autograd/autograd.h>

#include <algorithm>

#include "odeon/core/compile/chain_rule.h"
#include "odeon/core/compile/eager/placement.h"
#include "odeon/core/compile/reversible.h"

namespace odeon::compile {
namespace {

/// Zeros where `value` does not depend on an input. Each is on the device of `value`.
std::vector<Tensor> gradients_of(const Tensor& value, const Tensor& seed,
                                 const std::vector<Tensor>& inputs) {
  std::vector<Tensor> parts(inputs.size());
  if (value.requires_grad())
    parts = torch::autograd::grad({value}, inputs, {seed}, true, false, true);
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = parts[i].defined() ? parts[i].to(value.options())
                                  : at::zeros(inputs[i].sizes(), value.options());
  }
  return parts;
}

/// The steps of one schedule on one device, while this lives.
class EagerSteps {
 public:
  EagerSteps(const Step& step, const Schedule& source, at::Device device, Precision layers)
      : schedule(source.tensors(step.columns.signals, device)), step_(step) {
    if (!device.is_cpu() || !step.is_on_cpu())
      placement_.emplace(device, device.is_cpu() ? Precision::Float64 : layers);
  }

  /// Step `number` of the trajectories from `first` on.
  Tensor take(int64_t number, const Tensor& carry, const Tensor& fitted, int64_t first = 0) const {
    const auto sets = schedule.signal_set.narrow(0, first, carry.size(0));
    return step_
        .function({carry, fitted, schedule.fixed.narrow(0, first, carry.size(0)),
                   schedule.signals[number].t().index_select(0, sets)})
        .to(carry.options());
  }

  /// The schedule's results. `carries`, if given, receives the carry before each step.
  Tensor results(Tensor carry, const Tensor& fitted, std::vector<Tensor>* carries = nullptr) const {
    std::vector<Tensor> values;
    std::vector<Tensor> positions;
    for (int64_t taken = 0; const auto& wanted : schedule.results_by_step()) {
      for (; taken < wanted.steps; ++taken) {
        if (carries != nullptr) carries->push_back(carry);
        carry = take(taken, carry, fitted);
        if (!at::GradMode::is_enabled()) carry = carry.detach();
      }
      values.push_back(carry.index_select(0, wanted.rows));
      positions.push_back(wanted.positions);
    }
    if (values.empty()) return carry.narrow(0, 0, 0);
    const auto all = at::cat(values);
    return at::empty_like(all).index_copy(0, at::cat(positions), all);
  }

  const ScheduleTensors& schedule;

 private:
  const Step& step_;
  std::optional<Placement> placement_;
};

/// A gradient for which only one step's activations are alive at a time.
class CheckpointedPass final : public ReversiblePass {
 public:
  CheckpointedPass(std::shared_ptr<const Step> step, std::shared_ptr<const Schedule> schedule,
                   const Tensor& fitted, Precision layers)
      : step_(std::move(step)),
        schedule_(std::move(schedule)),
        fitted_(fitted.detach()),
        layers_(layers) {}

  Tensor forward(const Tensor& initial) override {
    return EagerSteps(*step_, *schedule_, fitted_.device(), layers_)
        .results(initial.detach(), fitted_, &carries_);
  }

  PassGradients reverse(const Tensor& result_gradient) const override {
    const EagerSteps steps(*step_, *schedule_, fitted_.device(), layers_);
    PassGradients total{fitted_.new_zeros({fitted_.size(0), step_->columns.carry}),
                        at::zeros_like(fitted_), fitted_.new_zeros({weight_count(step_->weights)})};
    const auto& all_wanted = steps.schedule.results_by_step();
    auto wanted = all_wanted.rbegin();
    for (auto taken = std::ssize(carries_);; --taken) {
      if (wanted != all_wanted.rend() && wanted->steps == taken) {
        total.initial = total.initial.index_add(0, wanted->rows,
                                                result_gradient.index_select(0, wanted->positions));
        ++wanted;
      }
      if (taken == 0) return total;
      reverse_step(steps, taken - 1, total);
    }
  }

 private:
  void reverse_step(const EagerSteps& steps, int64_t number, PassGradients& total) const {
    const at::AutoGradMode recording(true);
    std::vector inputs{carries_[number].detach().requires_grad_(),
                       fitted_.detach().requires_grad_()};
    inputs.insert(inputs.end(), step_->weights.begin(), step_->weights.end());
    const auto parts =
        gradients_of(steps.take(number, inputs[0], inputs[1]), total.initial, inputs);
    total.initial = parts[0];
    total.fitted += parts[1];
    total.weights += end_to_end(std::span(parts).subspan(2), fitted_.device());
  }

  std::shared_ptr<const Step> step_;
  std::shared_ptr<const Schedule> schedule_;
  Tensor fitted_;
  Precision layers_;
  std::vector<Tensor> carries_;
};

class EagerExecutor final : public Executor {
 public:
  EagerExecutor(std::shared_ptr<const Step> step, EagerOptions options)
      : Executor(std::move(step)), options_(options) {}

  Tensor run(const Tensor& initial, const Tensor& fitted,
             const std::shared_ptr<const Schedule>& schedule) override {
    const auto device = initial.device();
    if (options_.checkpoints && step_->needs_gradient(initial, fitted) &&
        schedule->tensors(step_->columns.signals, device).most_steps() > 1) {
      return run_under_autograd(
          std::make_unique<CheckpointedPass>(step_, schedule, fitted, options_.layers), step_,
          initial, fitted, schedule);
    }
    return EagerSteps(*step_, *schedule, device, options_.layers).results(initial, fitted);
  }

  void sensitivities(const Tensor& initial, const Tensor& fitted, const Schedule& schedule,
                     const SensitivityConsumer& consumer) override {
    const EagerSteps steps(*step_, schedule, initial.device(), Precision::Float64);
    const auto direct = weight_count(step_->weights) + step_->columns.fitted;
    // Autograd adds up the gradients of shared weights over the rows, so those go one at a time.
    const int64_t rows_together = step_->weights.empty() ? INT32_MAX : 1;
    const auto linearise = [&](int64_t first, int64_t number, const Tensor& carry) {
      return linearised(steps, first, number, carry, fitted.narrow(0, first, carry.size(0)));
    };
    chain_steps(
        {linearise, direct + step_->columns.carry, direct, step_->columns.carry, rows_together},
        steps.schedule, initial.detach(), consumer);
  }

 private:
  LinearisedStep linearised(const EagerSteps& steps, int64_t first, int64_t number,
                            const Tensor& carry, const Tensor& fitted) const {
    const at::AutoGradMode recording(true);
    const auto own_fitted = fitted.detach().requires_grad_();
    const auto own_carry = carry.detach().requires_grad_();
    auto inputs = step_->weights;
    inputs.insert(inputs.end(), {own_fitted, own_carry});
    const auto outputs = steps.take(number, own_carry, own_fitted, first);
    std::vector<Tensor> by_output;
    for (const auto& output : outputs.unbind(1)) {
      auto parts = gradients_of(output, at::ones_like(output), inputs);
      for (auto& part : parts) part = part.reshape({carry.size(0), part.numel() / carry.size(0)});
      by_output.push_back(at::cat(parts, 1));
    }
    return {outputs.detach(), at::stack(by_output, 1)};
  }

  EagerOptions options_;
};

}  // namespace

std::unique_ptr<Executor> make_eager_executor(std::shared_ptr<const Step> step,
                                              EagerOptions options) {
  return std::make_unique<EagerExecutor>(std::move(step), options);
}

}  // namespace odeon::compile
