#include "odeon/core/system/table_function.h"

#include <algorithm>
#include <cmath>

#include "odeon/core/compile/look_up.h"
#include "odeon/core/spline.h"

namespace odeon {
namespace {

/// The slopes of a grid's splines along the input whose neighbouring knots lie `stride` apart.
Numbers slopes_along(const Numbers& knots, size_t stride, const Numbers& grid) {
  Numbers slopes(grid.size());
  Numbers line(knots.size());
  for (size_t first = 0; first < grid.size(); ++first) {
    if (first / stride % knots.size() != 0) continue;
    for (size_t k = 0; k < knots.size(); ++k) line[k] = grid[first + k * stride];
    for (size_t k = 0; const double slope : spline_slopes(knots, line))
      slopes[first + k++ * stride] = slope;
  }
  return slopes;
}

}  // namespace

TableFunction::Axis::Axis(const Numbers& knots, bool is_cubic, bool is_fitted)
    : is_cubic_(is_cubic), edges_(knots) {
  // The last knot itself belongs to the piece before it, so that it has a slope.
  edges_.back() = std::nextafter(knots.back(), INFINITY);
  const auto add_piece = [&](size_t first_knot, double width) {
    first_knots_.push_back(static_cast<double>(first_knot));
    starts_.push_back(knots[first_knot]);
    widths_.push_back(width);
    inverse_widths_.push_back(width == 0 ? 0 : 1 / width);
  };
  add_piece(0, 0);
  for (size_t k = 0; k + 1 < knots.size(); ++k) add_piece(k, knots[k + 1] - knots[k]);
  add_piece(knots.size() - 2, 0);
  if (!is_cubic || !is_fitted) return;
  slopes_by_value_ = slopes_along(knots, knots.size(), to_vector(at::eye(size(), at::kDouble)));
}

TableFunction::Piece TableFunction::Axis::piece_of(const Tensor& x) const {
  const auto piece = locate(edges_, x);
  const auto is_beyond = (piece == size()).to(at::kDouble);
  const auto share = is_beyond + (x - entry_of(starts_, piece)) * entry_of(inverse_widths_, piece);
  const auto rest = 1 - share;
  const auto first_knot = entry_of(first_knots_, piece);
  if (!is_cubic_) return {first_knot, {{0, false, rest}, {1, false, share}}};
  // The cubic Hermite basis.
  const auto rise = share * share * (1 + 2 * rest);
  const auto arch = entry_of(widths_, piece) * share * rest;
  return {
      first_knot,
      {{0, false, 1 - rise}, {1, false, rise}, {0, true, arch * rest}, {1, true, -arch * share}}};
}

Tensor TableFunction::Axis::weights(const Tensor& x) const {
  const auto [first_knot, terms] = piece_of(x);
  const auto first = first_knot.unsqueeze(-1);
  const auto knots = at::arange(size(), at::kDouble).to(x.device());
  Tensor sum;
  for (const auto& [knot, is_slope, weight] : terms) {
    const auto own = weight.unsqueeze(-1);
    const auto part = is_slope ? own * entry_of(slopes_by_value_, (first + knot) * size() + knots)
                               : at::where(first == knots - knot, own, 0);
    sum = sum.defined() ? sum + part : part;
  }
  return sum;
}

TableFunction::TableFunction(const LookupTable& table) : coefficients_{table.values} {
  const bool is_cubic = table.interpolate == Interpolation::Cubic;
  for (const auto& knots : table.at) axes_.emplace_back(knots, is_cubic, table.fit.has_value());
  if (!is_cubic || table.fit) return;
  coefficients_.push_back(slopes_along(table.at.back(), 1, table.values));
  for (size_t i = 0; i < 2 && table.at.size() == 2; ++i)
    coefficients_.push_back(slopes_along(table.at[0], table.at[1].size(), coefficients_[i]));
}

Tensor TableFunction::operator()(std::span<const Tensor> inputs) const {
  const auto columns = axes_.back().piece_of(inputs.back());
  const auto along_row = [&](const Tensor& position, size_t kind) {
    Tensor sum;
    for (const auto& [knot, is_slope, weight] : columns.terms) {
      const auto part =
          weight * entry_of(coefficients_[kind + (is_slope ? 1 : 0)], position + knot);
      sum = sum.defined() ? sum + part : part;
    }
    return sum;
  };
  if (axes_.size() == 1) return along_row(columns.first_knot, 0);
  const auto rows = axes_[0].piece_of(inputs[0]);
  Tensor sum;
  for (const auto& [knot, is_slope, weight] : rows.terms) {
    const auto position = (rows.first_knot + knot) * axes_[1].size() + columns.first_knot;
    const auto part = weight * along_row(position, is_slope ? 2 : 0);
    sum = sum.defined() ? sum + part : part;
  }
  return sum;
}

Tensor TableFunction::operator()(std::span<const Tensor> inputs, const Tensor& values) const {
  const auto columns = axes_.back().weights(inputs.back());
  if (axes_.size() == 1) return (columns * values.unsqueeze(1)).sum(-1);
  const auto grid = values.reshape({-1, 1, axes_[0].size(), axes_[1].size()});
  return (axes_[0].weights(inputs[0]) * (columns.unsqueeze(2) * grid).sum(-1)).sum(-1);
}

}  // namespace odeon
