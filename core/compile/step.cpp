#include "odeon/core/compile/step.h"

#include <torch/csrc/autograd/autograd.h>

#include <algorithm>

#include "odeon/core/compile/sparse_matrix.h"
#include "odeon/core/compile/tracer.h"

namespace odeon {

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
  const auto along = [](const Tensor& y, const Tensor& x, const Tensor& seed) {
    if (!y.defined() || !y.requires_grad()) return Tensor();
    return torch::autograd::grad({y}, {x}, {seed}, true, true, true)[0];
  };
  const auto seed = at::ones_like(result).requires_grad_();
  const auto change = along(along(result, value_, seed), seed, direction.to(value_.device()));
  return change.defined() ? change : at::zeros_like(result);
}

Tensor Variable::jacobian(const Tensor& result, const SparsePattern& pattern) const {
  if (auto* tracer = compile::Tracer::active()) return tracer->jacobian(result, value_, pattern);
  const auto colours = pattern.colours();
  const auto of_columns = to_indices_of(colours);
  std::vector<Tensor> changes;
  for (int colour = 0, last = std::ranges::max(colours); colour <= last; ++colour)
    changes.push_back(derivative(result, (of_columns == colour).to(at::kDouble).expand_as(value_)));
  const auto of_entries = of_columns.index_select(0, to_indices_of(pattern.columns()));
  return at::cat(changes, 1)
      .index_select(1, of_entries * pattern.size() + to_indices_of(pattern.rows()));
}

}  // namespace odeon
