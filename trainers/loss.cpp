#include "odeon/trainers/loss.h"

#include <torch/csrc/autograd/autograd.h>

#include <algorithm>

namespace odeon {
namespace {

/// Small tensors cost more to dispatch than to copy, so they are joined by hand.
Tensor join(const std::vector<Tensor>& parts, const std::vector<Tensor>& shapes) {
  int64_t size = 0;
  for (const auto& shape : shapes) size += shape.numel();
  auto joined = at::empty({size}, at::kDouble);
  auto* out = joined.data_ptr<double>();
  for (size_t i = 0; i < parts.size(); ++i) {
    out = parts[i].defined()
              ? std::copy_n(parts[i].contiguous().const_data_ptr<double>(), parts[i].numel(), out)
              : std::fill_n(out, shapes[i].numel(), 0.0);
  }
  return joined;
}

}  // namespace

void NormalEquations::add(const Tensor& positions, const Tensor& jacobian, const Tensor& values) {
  constexpr int64_t kPanel = 96;
  matrix = matrix.to(jacobian.device());
  gradient = gradient.to(jacobian.device());
  // The matrix is symmetric, so only panels from the diagonal down are multiplied.
  for (int64_t first = 0; first < jacobian.size(1); first += kPanel) {
    const auto panel = jacobian.slice(1, first).t().mm(jacobian.slice(1, first, first + kPanel));
    matrix.slice(0, first).slice(1, first, first + kPanel) += panel;
    matrix.slice(0, first, first + kPanel).slice(1, first + kPanel) += panel.slice(0, kPanel).t();
  }
  gradient.addmv_(jacobian.t(), values);
  terms.view(-1).index_copy_(0, positions, values);
  loss += values.dot(values).item<double>();
  residuals += values.numel();
  kept_rows_.emplace_back(positions, jacobian);
  drop_rows_if_large();
}

void NormalEquations::drop_rows_if_large() {
  constexpr int64_t kMostKept = 16 << 20;
  if (residuals * gradient.numel() > kMostKept) kept_rows_.clear();
}

void NormalEquations::finish(const Team& team) {
  team_ = team;
  matrix = team.sum(matrix);
  gradient = team.sum(gradient);
  terms = team.join(terms);
  loss = team.sum(loss);
  residuals = std::llround(team.sum(static_cast<double>(residuals)));
  drop_rows_if_large();
}

Tensor NormalEquations::project(const Tensor& other_residuals) const {
  if (kept_rows_.empty()) return {};
  auto product = other_residuals.new_zeros(gradient.sizes());
  for (const auto& [positions, rows] : kept_rows_)
    product.addmv_(rows.t(), other_residuals.index_select(0, positions));
  return team_.sum(product);
}

Objective::Objective(std::shared_ptr<Loss> loss, std::vector<Tensor> variables,
                     Tensor first_weights, bool needs_rmse)
    : loss_(std::move(loss)),
      variables_(std::move(variables)),
      first_weights_(std::move(first_weights)),
      needs_rmse_(needs_rmse) {}

Tensor Objective::point() const { return join(variables_, variables_); }

void Objective::move_to(const Tensor& point) {
  const auto* values = point.const_data_ptr<double>();
  for (const auto& variable : variables_) {
    std::copy_n(values, variable.numel(), variable.data_ptr<double>());
    values += variable.numel();
  }
}

Evaluation Objective::evaluate(const Tensor& point, bool with_gradient, double decay) {
  move_to(point);
  const at::AutoGradMode recording(with_gradient);
  const auto value = loss_->value();
  const auto team = loss_->team();
  Evaluation result{point, team.sum(value.item<double>())};
  if (!result.is_finite()) return result;
  if (needs_rmse_) result.rmse = loss_->rmse();
  if (with_gradient) {
    result.gradient = join(value.requires_grad()
                               ? torch::autograd::grad({value}, variables_, {}, false, false, true)
                               : std::vector<Tensor>(variables_.size()),
                           variables_);
    result.gradient = team.sum(result.gradient);
    const std::span gradient(result.gradient.const_data_ptr<double>(), point.numel());
    if (!std::ranges::all_of(gradient, [](double x) { return std::isfinite(x); })) return {point};
  }
  if (decay > 0) {
    const auto weights = point.narrow(0, 0, first_weights_.numel());
    result.loss += decay * weights.dot(weights).item<double>();
    if (with_gradient)
      result.gradient.narrow(0, 0, first_weights_.numel()).add_(weights, 2 * decay);
  }
  return result;
}

NormalEquations Objective::linearise(const Tensor& point) {
  move_to(point);
  const at::NoGradGuard no_gradients;
  NormalEquations equations(point.numel());
  loss_->linearise(equations);
  equations.finish(loss_->team());
  return equations;
}

}  // namespace odeon
