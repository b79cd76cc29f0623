#include <torch/csrc/autograd/autograd.h>

#include <algorithm>

#include "odeon/core/compile/executor.h"

namespace odeon::compile {
namespace {

/// The gradient of the scalar `value` along all `inputs`, laid end to end.
Tensor flat_gradient(const Tensor& value, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> parts(inputs.size());
  if (value.requires_grad()) parts = torch::autograd::grad({value}, inputs, {}, true, false, true);
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] =
        (parts[i].defined() ? parts[i] : at::zeros_like(inputs[i])).flatten().to(at::kDouble);
  }
  return at::cat(parts);
}

class EagerExecutor final : public Executor {
 public:
  explicit EagerExecutor(std::shared_ptr<const Step> step) : Executor(std::move(step)) {}

  Tensor run(const Tensor& initial, const Tensor& fitted,
             const std::shared_ptr<const Schedule>& schedule) override {
    const auto count = schedule->trajectories();
    std::vector<bool> wanted(std::ranges::max(schedule->steps) + 1);
    for (const auto step : schedule->result_steps) wanted[step] = true;
    std::vector<Tensor> kept;
    std::vector<int64_t> kept_at(wanted.size());
    auto carry = initial;
    const auto fixed = schedule->fixed.to(initial.device());
    for (int64_t step = 0; step < std::ssize(wanted); ++step) {
      if (step > 0) {
        carry = step_->function(
            {carry, fitted, fixed, signals(*schedule, 0, count, step - 1).to(initial.device())});
        if (!at::GradMode::is_enabled()) carry = carry.detach();
      }
      kept_at[step] = std::ssize(kept);
      if (wanted[step]) kept.push_back(carry);
    }
    if (kept.empty()) return carry.narrow(0, 0, 0);
    std::vector<int64_t> rows;
    for (int64_t n = 0; n < count; ++n) {
      for (const auto step : schedule->results_of(n)) rows.push_back(kept_at[step] * count + n);
    }
    return at::cat(kept).index_select(0, to_indices(rows).to(initial.device()));
  }

  void sensitivities(const Tensor& initial, const Tensor& fitted, const Schedule& schedule,
                     const SensitivityConsumer& consumer) override {
    const auto direct = weight_count(step_->weights) + step_->columns.fitted;
    const auto carried = step_->columns.carry;
    for (int64_t n = 0; n < schedule.trajectories(); ++n) {
      auto carry = initial.narrow(0, n, 1).detach();
      auto jacobian =
          at::cat({at::zeros({carried, direct}, at::kDouble), at::eye(carried, at::kDouble)}, 1);
      int64_t step = 0;
      for (int64_t result = schedule.first_result[n]; const auto wanted : schedule.results_of(n)) {
        for (; step < wanted; ++step) {
          const auto local = advance(carry, fitted.narrow(0, n, 1), schedule.fixed.narrow(0, n, 1),
                                     signals(schedule, n, 1, step));
          jacobian = at::matmul(local.narrow(1, direct, carried), jacobian);
          jacobian.narrow(1, 0, direct) += local.narrow(1, 0, direct);
        }
        consumer({to_indices({result++}), carry, jacobian.unsqueeze(0)});
      }
    }
  }

 private:
  Tensor signals(const Schedule& schedule, int64_t first, int64_t count, int64_t step) const {
    auto values = at::empty({count, step_->columns.signals}, at::kDouble);
    for (int64_t row = 0; row < count; ++row) {
      schedule.signals(first + row, step, 1, values.data_ptr<double>() + row * values.size(1));
    }
    return values;
  }

  /// Takes one step of one trajectory, and gives that step's own Jacobian.
  Tensor advance(Tensor& carry, const Tensor& fitted, const Tensor& fixed,
                 const Tensor& signals) const {
    const at::AutoGradMode recording(true);
    auto inputs = step_->weights;
    inputs.push_back(fitted.detach().requires_grad_());
    inputs.push_back(carry.detach().requires_grad_());
    const auto outputs =
        step_->function({inputs.back(), inputs[inputs.size() - 2], fixed, signals});
    std::vector<Tensor> rows;
    for (const auto& output : outputs[0].unbind()) rows.push_back(flat_gradient(output, inputs));
    carry = outputs.detach();
    return at::stack(rows);
  }
};

}  // namespace

std::unique_ptr<Executor> make_eager_executor(std::shared_ptr<const Step> step) {
  return std::make_unique<EagerExecutor>(std::move(step));
}

}  // namespace odeon::compile
