#include "odeon/models/fitted_value.h"

#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace odeon {
namespace {

/// At a bound itself a value could never move again.
constexpr double kStepInsideBound = 0.1;

Tensor unit_of_free_value(const Tensor& start) { return at::where(start == 0, 1, start.abs()); }

Tensor bounded_value(const Tensor& free, const Tensor& start, double low, double high) {
  if (std::isfinite(low) && std::isfinite(high))
    return low + (high - low) * (free + ((start - low) / (high - start)).log()).sigmoid();
  if (std::isfinite(low)) return low + (start - low) * free.exp();
  if (std::isfinite(high)) return high - (high - start) * (-free).exp();
  return start + unit_of_free_value(start) * free;
}

/// The inverse of `bounded_value`.
Tensor free_value(const Tensor& value, const Tensor& start, double low, double high) {
  if (!std::isfinite(low) && !std::isfinite(high))
    return (value - start) / unit_of_free_value(start);
  auto free = at::zeros_like(value);
  if (std::isfinite(low)) free += ((value - low) / (start - low)).log();
  if (std::isfinite(high)) free -= ((high - value) / (high - start)).log();
  return free;
}

}  // namespace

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
  return bounded_value(free, start_, read_bounds_[0], read_bounds_[1]);
}

Tensor FittedValue::raw_from(const Tensor& other_raw, const Tensor& other_start,
                             const Tensor& other_bounds) const {
  if (other_start.equal(start_) && other_bounds.equal(bounds_)) return other_raw;
  const auto other = to_vector(other_bounds);
  const auto values = bounded_value(other_raw, other_start, other[0], other[1]);
  const auto own = to_vector(bounds_);
  const double low = own[0];
  const double high = own[1];
  auto inside = at::where(values <= low, low + kStepInsideBound * (start_ - low), values);
  inside = at::where(values >= high, high - kStepInsideBound * (high - start_), inside);
  if (!inside.equal(values)) {
    warn(fmt::format("the trained value of '{}' is not within its bounds, so it starts inside them",
                     definition_.subject));
  }
  return free_value(inside, start_, low, high);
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
