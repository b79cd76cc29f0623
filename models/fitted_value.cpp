#include "odeon/models/fitted_value.h"

#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace odeon {

FittedValue::FittedValue(const Definition& definition, const Timeline& all)
    : definition_(definition) {
  const auto& fit = *definition.binding.as<Fit>();
  if (fit.per_episode) {
    for (int64_t n = 0; n < all.size(); ++n) row_names_.push_back(all.key(n));
  } else if (fit.per_node) {
    std::ranges::transform(*all.nodes, std::back_inserter(row_names_), &Node::name);
  } else {
    row_names_.emplace_back();
  }
  raw =
      register_parameter("raw", at::zeros({std::ssize(row_names_), definition.size}, at::kDouble));
  start_ = register_buffer("start", to_tensor(fit.start));
  bounds_ = register_buffer(
      "bounds", to_tensor(Numbers{fit.min.value_or(-INFINITY), fit.max.value_or(INFINITY)}));
}

Tensor FittedValue::transform(const Tensor& free) const {
  // Reading them at every call would wait for a GPU.
  if (std::exchange(read_version_, bounds_._version()) != bounds_._version())
    read_bounds_ = to_vector(bounds_);
  const double low = read_bounds_[0];
  const double high = read_bounds_[1];
  if (std::isfinite(low) && std::isfinite(high))
    return low + (high - low) * (free + ((start_ - low) / (high - start_)).log()).sigmoid();
  if (std::isfinite(low)) return low + (start_ - low) * free.exp();
  if (std::isfinite(high)) return high - (high - start_) * (-free).exp();
  return start_ + at::where(start_ == 0, 1, start_.abs()) * free;
}

Tensor FittedValue::value() const { return transform(raw); }

Tensor FittedValue::slope_at(const Tensor& free) const {
  const at::AutoGradMode recording(true);
  const auto variable = free.detach().requires_grad_();
  return torch::autograd::grad({transform(variable).sum()}, {variable})[0];
}

Tensor FittedValue::rows_of(const Timeline& timeline) const {
  const auto& fit = *definition_.binding.as<Fit>();
  std::vector<int64_t> rows;
  for (const auto& episode : timeline.episodes)
    rows.push_back(fit.per_episode ? episode.id : (fit.per_node ? episode.node : 0));
  return to_indices(rows);
}

}  // namespace odeon
