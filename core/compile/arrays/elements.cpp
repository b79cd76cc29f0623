#include "odeon/core/compile/arrays/elements.h"

#include <ATen/ExpandUtils.h>

#include <algorithm>
#include <bit>

#include "odeon/core/compile/arrays/collector.h"
#include "odeon/core/compile/lowering.h"

namespace odeon::compile {
namespace {

/// result[place(k)] += references[k]
template <class Place>
Id collect_references(Graph& graph, std::span<const int64_t> references, int64_t width,
                      Place place) {
  const Id zero = graph.constant(0);
  Collector collector(graph);
  for (int64_t k = 0; k < std::ssize(references); ++k) {
    if (references[k] != zero)
      collector.add(instruction_of(references[k]), element_of(references[k]), place(k));
  }
  return collector.finish(width);
}

/// How a layer's values lie: unit after unit, whereas a tensor has them cell after cell.
struct CellOrder {
  int cells = 0;
  int64_t units = 0;

  Tensor references(const Graph& graph, Id id) const {
    return references_to(graph, id, {units, padded_cells(cells)}).narrow(1, 0, cells).t();
  }
  bool holds(const Graph& graph, Id id, const Tensor& all) const {
    return graph[id].width == units * padded_cells(cells) && graph.cells(id) == cells &&
           references(graph, id).equal(all.reshape({cells, units}));
  }
  Id operand(Graph& graph, const Tensor& all) const {
    if (const Id id = instruction_of(*all.const_data_ptr<int64_t>()); holds(graph, id, all))
      return id;
    const auto repeated = at::arange(padded_cells(cells)).clamp_max(cells - 1);
    return operand_of(graph, all.reshape({cells, units}).index_select(0, repeated).t());
  }
};

/// The order of the operand that is a hidden layer of several cells, if there is one.
std::optional<CellOrder> order_of_layer(const Graph& graph, const std::vector<Tensor>& operands,
                                        int64_t count) {
  for (const auto& operand : operands) {
    const auto first = *operand.const_data_ptr<int64_t>();
    if (first < 0 || operand.numel() != count) continue;
    const int cells = graph.cells(instruction_of(first));
    if (cells <= 1 || count == cells || count % cells != 0) continue;
    if (const CellOrder order{cells, count / cells};
        order.holds(graph, instruction_of(first), operand))
      return order;
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> constant_at(const Graph& graph, int64_t reference) {
  const auto& source = graph[instruction_of(reference)];
  if (source.op != Op::Table) return graph.constant_value(instruction_of(reference));
  return std::bit_cast<double>(source.array.values[element_of(reference)]);
}

Tensor references_to(const Graph& graph, Id id, at::IntArrayRef shape) {
  auto references = at::empty(shape, at::kLong);
  const int64_t stride = graph[id].width == 1 ? 0 : 1;
  for (int64_t k = 0; auto& each : elements(references)) each = reference(id, stride * k++);
  return references;
}

Id vector_of(Graph& graph, const Tensor& references) {
  return graph.resize(operand_of(graph, references), references.numel());
}

Id operand_of(Graph& graph, const Tensor& references) {
  const auto contiguous = references.contiguous();
  auto all = elements(contiguous);
  if (std::ranges::adjacent_find(all, std::not_equal_to()) == all.end()) all = all.first(1);
  std::vector<double> constants;
  for (const auto each : all) {
    const auto value = constant_at(graph, each);
    if (!value) return collect_references(graph, all, std::ssize(all), std::identity());
    constants.push_back(*value);
  }
  return graph.table(constants);
}

Tensor map_arrays(Graph& graph, const Rule& rule, const std::vector<Tensor>& operands) {
  std::vector<int64_t> shape;
  for (const auto& operand : operands) shape = at::infer_size(shape, operand.sizes());
  const auto count = c10::multiply_integers(shape);
  if (count == 0) return at::empty(shape, at::kLong);
  const auto order = order_of_layer(graph, operands, count);
  std::vector<Expr> values;
  for (const auto& operand : operands) {
    if (*operand.const_data_ptr<int64_t>() < 0) {
      values.emplace_back();
    } else if (operand.numel() == 1) {
      values.push_back({&graph, operand_of(graph, operand)});
    } else {
      const auto all = operand.expand(shape);
      values.push_back({&graph, order ? order->operand(graph, all) : operand_of(graph, all)});
    }
  }
  const Id result = rule(values).id;
  return order ? order->references(graph, result).reshape(shape)
               : references_to(graph, result, shape);
}

Tensor sum_arrays(Graph& graph, const Tensor& references, int64_t dim) {
  const auto terms = references.movedim(dim, -1).contiguous();
  const auto shape = terms.narrow(-1, 0, 1).sizes().vec();
  const Id sums = collect_references(graph, elements(terms), c10::multiply_integers(shape),
                                     [length = terms.size(-1)](int64_t k) { return k / length; });
  return references_to(graph, sums, shape).movedim(-1, dim);
}

Tensor largest_of_arrays(Graph& graph, const Tensor& references, int64_t dim) {
  const auto lines = references.movedim(dim, -1);
  std::vector<int64_t> found;
  for (const auto& line : lines.reshape({-1, lines.size(-1)}).unbind())
    found.push_back(graph.largest(operand_of(graph, line)));
  return to_indices(found).view(lines.narrow(-1, 0, 1).sizes()).movedim(-1, dim);
}

Tensor contract_arrays(Graph& graph, const Tensor& a, const Tensor& b, int64_t dim) {
  auto factors = at::broadcast_tensors({a, b});
  for (auto& factor : factors) factor = factor.movedim(dim, -1).contiguous();
  const auto left = elements(factors[0]);
  const auto right = elements(factors[1]);
  std::vector<int64_t> kept;
  for (int64_t k = 0; k < std::ssize(left); ++k) {
    if (constant_at(graph, left[k]) != 0.0 && constant_at(graph, right[k]) != 0.0)
      kept.push_back(k);
  }
  const auto positions = to_indices(kept);
  const auto terms = map_arrays(graph, [](Operands x) { return x[0] * x[1]; },
                                {factors[0].take(positions), factors[1].take(positions)})
                         .contiguous();
  const auto shape = factors[0].narrow(-1, 0, 1).sizes().vec();
  const Id sums =
      collect_references(graph, elements(terms), c10::multiply_integers(shape),
                         [&, length = factors[0].size(-1)](int64_t k) { return kept[k] / length; });
  return references_to(graph, sums, shape).movedim(-1, dim);
}

Tensor layer_of_arrays(Graph& graph, const Layer& layer, const Tensor& references) {
  const auto cells = static_cast<int>(references.size(0));
  const Id input = graph.resize(CellOrder{cells, layer.columns}.operand(graph, references),
                                int64_t{layer.columns} * padded_cells(cells));
  return CellOrder{cells, layer.rows}.references(graph, graph.linear(layer, input, cells));
}

}  // namespace odeon::compile
