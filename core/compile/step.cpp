#include "odeon/core/compile/step.h"

#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "odeon/core/compile/sparse_matrix.h"
#include "odeon/core/compile/tracer.h"

namespace odeon {
namespace {

/// Undefined where `y` does not depend on `x`.
Tensor gradient_along(const Tensor& y, const Tensor& x, const Tensor& seed) {
  if (!y.defined() || !y.requires_grad()) return {};
  return torch::autograd::grad({y}, {x}, {seed}, true, true, true)[0];
}

}  // namespace

std::vector<Tensor> Step::shared() const {
  auto all = weights;
  all.insert(all.end(), buffers.begin(), buffers.end());
  return all;
}

std::vector<double> Step::shared_values() const {
  std::vector<double> elements;
  for (const auto& tensor : shared()) {
    const auto values = tensor.to(at::kCPU, at::kDouble).contiguous();
    elements.insert(elements.end(), values.const_data_ptr<double>(),
                    values.const_data_ptr<double>() + values.numel());
  }
  return elements;
}

bool Step::is_on_cpu() const {
  return std::ranges::all_of(weights, &Tensor::is_cpu) &&
         std::ranges::all_of(buffers, &Tensor::is_cpu);
}

int64_t weight_count(const std::vector<Tensor>& weights) {
  int64_t count = 0;
  for (const auto& weight : weights) count += weight.numel();
  return count;
}

Variable::Variable(const Tensor& value) : recording_(compile::Tracer::active() == nullptr) {
  if (auto* tracer = compile::Tracer::active()) {
    value_ = tracer->variable(value);
  } else {
    value_ = value.requires_grad() ? value.view_as(value) : value.detach().requires_grad_();
  }
}

Tensor Variable::derivative(const Tensor& result, const Tensor& direction) const {
  if (auto* tracer = compile::Tracer::active())
    return tracer->derivative(result, value_, direction);
  // A reverse pass is linear in its seed, so reversing it again gives the forward derivative.
  // Unlike torch's forward mode, this nests.
  const auto seed = at::ones_like(result).requires_grad_();
  const auto change =
      gradient_along(gradient_along(result, value_, seed), seed, direction.to(value_.device()));
  return change.defined() ? change : at::zeros_like(result);
}

Tensor Variable::jacobian(const Tensor& result, const SparsePattern& pattern) const {
  if (auto* tracer = compile::Tracer::active()) return tracer->jacobian(result, value_, pattern);
  const auto [full_rows, colours] = pattern.colouring();
  const int colour_count = std::ranges::max(colours) + 1;
  const auto of_columns = to_indices_of(colours);
  std::vector<Tensor> derivatives;
  for (int colour = 0; colour < colour_count; ++colour)
    derivatives.push_back(
        derivative(result, (of_columns == colour).to(at::kDouble).expand_as(value_)));
  std::map<int, int64_t> own_derivative;
  for (const int row : full_rows) {
    own_derivative[row] = std::ssize(derivatives);
    const auto equation = result.select(1, row);
    const auto slopes = gradient_along(equation, value_, at::ones_like(equation));
    derivatives.push_back(slopes.defined() ? slopes : at::zeros_like(result));
  }
  const int64_t size = pattern.size();
  std::vector<int64_t> places;
  for (const auto [row, column] : std::views::zip(pattern.rows(), pattern.columns())) {
    places.push_back(own_derivative.contains(row) ? own_derivative[row] * size + column
                                                  : colours[column] * size + row);
  }
  return at::cat(derivatives, 1).index_select(1, to_indices(places));
}

}  // namespace odeon
