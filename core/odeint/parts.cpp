#include "odeon/core/odeint/parts.h"

#include <ATen/ExpandUtils.h>
#include <fmt/ranges.h>

#include <ranges>

#include "odeon/core/error.h"

namespace odeon::odeint {

namespace {

/// Even a view that changes nothing costs autograd microseconds.
Tensor with_shape(const Tensor& tensor, at::IntArrayRef shape) {
  return tensor.sizes() == shape ? tensor : tensor.reshape(shape);
}

}  // namespace

Tensor to_rows(const Parts& parts, int64_t rows) {
  Parts columns;
  for (const auto& part : parts) columns.push_back(with_shape(part, {rows, part.numel() / rows}));
  return columns.size() == 1 ? columns[0] : at::cat(columns, 1);
}

Parts from_rows(const Tensor& rows, const std::vector<Shape>& shapes) {
  Parts parts;
  for (int64_t first = 0; const auto& own : shapes) {
    auto shape = rows.sizes().slice(0, rows.dim() - 2).vec();
    shape.insert(shape.end(), own.begin(), own.end());
    const auto columns = c10::multiply_integers(own) / rows.size(-2);
    parts.push_back(with_shape(shapes.size() == 1 ? rows : rows.narrow(-1, first, columns), shape));
    first += columns;
  }
  return parts;
}

std::vector<Shape> shapes_of(const Parts& parts) {
  std::vector<Shape> shapes;
  for (const auto& part : parts) shapes.push_back(part.sizes().vec());
  return shapes;
}

Parts like_states(Parts rates, const Parts& states) {
  require(rates.size() == states.size(), "func gives {} tensors, but y0 has {}", rates.size(),
          states.size());
  const auto long_dimensions = [](const Tensor& tensor) {
    auto sizes = tensor.sizes().vec();
    std::erase(sizes, 1);
    return sizes;
  };
  for (auto [rate, state] : std::views::zip(rates, states)) {
    require(state.is_complex() || !rate.is_complex(),
            "func gives complex numbers, so y0 must be complex too");
    if (rate.scalar_type() != state.scalar_type()) rate = rate.to(state.scalar_type());
    if (rate.sizes() == state.sizes()) continue;
    const bool broadcasts = at::is_expandable_to(rate.sizes(), state.sizes());
    require(broadcasts || long_dimensions(rate) == long_dimensions(state),
            "func gives the shape {} for a state of shape {}", rate.sizes().vec(),
            state.sizes().vec());
    rate = broadcasts ? rate.expand(state.sizes()) : rate.reshape(state.sizes());
  }
  return rates;
}

std::vector<double> numbers_in(const Tensor& vector) {
  if (!is_under_torch_func()) return to_vector(vector);
  std::vector<double> numbers;
  for (const auto& element : vector.unbind()) numbers.push_back(element.item<double>());
  return numbers;
}

Tensor as_time_for(const Tensor& time, const Tensor& state) {
  return time.to(state.device(), c10::toRealValueType(state.scalar_type()));
}

}  // namespace odeon::odeint
