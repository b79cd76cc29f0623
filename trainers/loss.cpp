#include "odeon/trainers/loss.h"

#include <torch/csrc/autograd/autograd.h>

#include <algorithm>

#include "odeon/core/compile/step.h"

namespace odeon {
namespace {

/// On the CPU, small tensors cost more to dispatch than to copy, so they are joined by hand.
Tensor join(const std::vector<Tensor>& parts, at::Device device) {
  if (!device.is_cpu()) return end_to_end(parts, device).detach();
  auto joined = at::empty({weight_count(parts)}, at::kDouble);
  auto* out = joined.data_ptr<double>();
  for (const auto& part : parts)
    out = std::copy_n(part.contiguous().const_data_ptr<double>(), part.numel(), out);
  return joined;
}

}  // namespace

void NormalEquations::add(const Rows& rows, const Tensor& values) {
  matrix.add(rows);
  gradient += matrix.layout->transposed_product(rows, values);
  rows_ += values.numel();
  kept_rows_.push_back(rows);
  drop_rows_if_large();
}

void NormalEquations::drop_rows_if_large() {
  constexpr int64_t kMostKept = 16 << 20;
  if (rows_ * matrix.layout->width() > kMostKept) kept_rows_.clear();
}

void NormalEquations::finish(const Team& team) {
  team_ = team;
  matrix.sum_over(team);
  gradient = team.sum(gradient);
  terms = team.join(terms);
  loss = terms.square().sum().item<double>();
  rows_ = std::llround(team.sum(static_cast<double>(rows_)));
  residuals = std::llround(team.sum(static_cast<double>(residuals)));
  drop_rows_if_large();
}

Tensor NormalEquations::project(const Tensor& other_residuals) const {
  if (kept_rows_.empty()) return {};
  auto product = other_residuals.new_zeros(gradient.sizes());
  for (const auto& rows : kept_rows_)
    product +=
        matrix.layout->transposed_product(rows, other_residuals.index_select(0, rows.positions));
  return team_.sum(product);
}

Objective::Objective(std::shared_ptr<Loss> loss, std::vector<Tensor> variables,
                     Tensor first_weights, bool needs_rmse)
    : loss_(std::move(loss)),
      variables_(std::move(variables)),
      first_weights_(std::move(first_weights)),
      needs_rmse_(needs_rmse),
      device_(variables_.empty() ? at::kCPU : variables_[0].device()) {}

Tensor Objective::point() const { return join(variables_, device_); }

void Objective::move_to(const Tensor& point) {
  for (int64_t first = 0; const auto& variable : variables_) {
    if (device_.is_cpu()) {
      std::copy_n(point.const_data_ptr<double>() + first, variable.numel(),
                  variable.data_ptr<double>());
    } else {
      variable.detach().copy_(point.narrow(0, first, variable.numel()).view_as(variable));
    }
    first += variable.numel();
  }
}

Tensor Objective::gradient_of(const Tensor& value) const {
  auto parts = value.requires_grad()
                   ? torch::autograd::grad({value}, variables_, {}, false, false, true)
                   : std::vector<Tensor>(variables_.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!parts[i].defined()) parts[i] = at::zeros_like(variables_[i]);
  }
  return join(parts, device_);
}

Evaluation Objective::evaluate(const Tensor& point, bool with_gradient, double decay) {
  move_to(point);
  const at::AutoGradMode recording(with_gradient);
  const auto value = loss_->value();
  const auto team = loss_->team();
  auto total = team.sum(value.detach());
  const auto gradient = with_gradient ? team.sum(gradient_of(value)) : Tensor();
  if (decay > 0) {
    const auto weights = point.narrow(0, 0, first_weights_.numel());
    total = total + decay * weights.dot(weights);
    if (with_gradient) gradient.narrow(0, 0, weights.numel()).add_(weights, 2 * decay);
  }
  // Zero unless the gradient is not finite, so that one number is all that leaves a GPU.
  if (with_gradient) total = total + gradient.dot(gradient - gradient);
  Evaluation result{point, total.item<double>()};
  if (!result.is_finite()) return result;
  result.gradient = gradient;
  if (needs_rmse_) result.rmse = loss_->rmse();
  return result;
}

NormalEquations Objective::linearise(const Tensor& point) {
  move_to(point);
  const at::NoGradGuard no_gradients;
  const auto layout = loss_->layout();
  NormalEquations equations(layout ? layout : std::make_shared<BlockLayout>(point.numel()), point);
  loss_->linearise(equations);
  equations.finish(loss_->team());
  return equations;
}

}  // namespace odeon
