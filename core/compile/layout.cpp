#include "odeon/core/compile/layout.h"

#include <ATen/Parallel.h>
#include <ATen/Version.h>

#include <algorithm>

namespace odeon::compile {

KernelShape choose_shape(Variant variant, bool single_precision, int64_t trajectories,
                         const Trace& trace) {
  static const auto capability = at::get_cpu_capability();
  const int bytes = capability == "AVX512" ? 64 : (capability == "AVX2" ? 32 : 16);
  if (trace.graph.form() == Form::Arrays) return {variant, false, bytes, 1};
  const int width = bytes / (single_precision ? 4 : 8);
  const auto needed = trace.graph.needed_by(trace.outputs);
  // Eight rows hide the latency of a layer's sums. A little plain physics needs several vectors for
  // that.
  const bool is_plain =
      (variant == Variant::Values || variant == Variant::Gradient) && trajectories >= 1024 &&
      needed.size() <= 400 &&
      std::ranges::none_of(needed, [&](Id id) { return trace.graph[id].op == Op::Linear; });
  int rows = is_plain ? 4 * width : std::max(8, width);
  if (variant == Variant::Program) rows = width;
  // A small batch wants a tile for each thread, and few idle rows.
  const int64_t share =
      std::max((trajectories - 1) / at::get_num_threads() + 1, std::min<int64_t>(trajectories, 4));
  while (rows > 4 && 4 * share < 3 * rows) rows /= 2;
  return {variant, single_precision, bytes,
          static_cast<int>(trajectories < std::min(4, rows) ? trajectories : rows)};
}

KernelLayout::KernelLayout(const KernelPlan& plan, const KernelShape& kernel_shape)
    : shape(kernel_shape),
      width(shape.vector_bytes / (shape.single_precision ? 4 : 8)),
      lanes(plan.has_arrays() ? 1 : padded(shape.rows)),
      outputs(shape.variant == Variant::Program ? 1 : columns_of(plan.graph, plan.outputs)),
      state_columns(std::max(plan.columns.carry, outputs)),
      fitted_columns(plan.columns.fitted + std::ssize(plan.weight_elements)) {
  for (const auto& layer : plan.layers) {
    weights = std::max(weights, padded(std::max(layer.rows, layer.columns)));
  }
  for (const auto& layer : plan.layers) {
    add_matrix(layer.matrix, layer.rows, layer.columns);
    if (layer.bias >= 0) add_matrix(layer.bias, layer.rows, 1);
  }
  sensitivity_columns = weight_gradients + padded(fitted_columns + plan.columns.carry);
}

std::vector<KernelLayout::Link> KernelLayout::sensitivity_links(const KernelPlan& plan,
                                                                int64_t weight_count) const {
  std::vector<Link> links;
  std::ranges::copy_if(gradient_links, std::back_inserter(links),
                       [&](const Link& link) { return link.shared < weight_count; });
  const auto& own = plan.columns;
  for (int64_t i = 0; i < fitted_columns; ++i) {
    links.push_back({i < own.fitted ? weight_count + i : plan.weight_elements[i - own.fitted],
                     weight_gradients + i});
  }
  for (int64_t i = 0; i < own.carry; ++i)
    links.push_back({weight_count + own.fitted + i, first_carry_column() + i});
  return links;
}

void KernelLayout::add_matrix(int64_t offset, int64_t rows, int64_t columns) {
  const Matrix matrix{.by_input = weights,
                      .by_output = weights + columns * padded(rows),
                      .gradient = weight_gradients,
                      .gradient_by_output = rows < kNarrowest && columns >= kNarrowest};
  if (!matrices.try_emplace(offset, matrix).second) return;
  weights = matrix.by_output + rows * padded(columns);
  weight_gradients += matrix.gradient_by_output ? rows * padded(columns) : columns * padded(rows);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const int64_t shared = offset + row * columns + column;
      const int64_t by_input = column * padded(rows) + row;
      const int64_t by_output = row * padded(columns) + column;
      weight_links.push_back({shared, matrix.by_input + by_input});
      weight_links.push_back({shared, matrix.by_output + by_output});
      gradient_links.push_back(
          {shared, matrix.gradient + (matrix.gradient_by_output ? by_output : by_input)});
    }
  }
}

}  // namespace odeon::compile
