#include "odeon/core/compile/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace odeon::compile {
namespace {

constexpr Id kLargestGraph = 1'000'000;

}  // namespace

Graph::Graph(const Graph& other) {
  for (Id id = 0; id < other.size(); ++id) add(other[id]);
}

Id Graph::add(Instruction instruction) {
  const auto [entry, added] = ids_.try_emplace(std::move(instruction), size());
  if (!added) return entry->second;
  if (size() >= kLargestGraph) {
    throw Unsupported(fmt::format("it takes more than {} operations", kLargestGraph));
  }
  const auto& stored = entry->first;
  Sources sources = stored.op == Op::Input ? mask(stored.source) : 0;
  if (stored.op == Op::Linear || stored.op == Op::Pack) sources = mask(Source::Weight);
  for (const Id argument : stored.arguments) sources |= sources_[argument];
  instructions_.emplace_back(entry);
  sources_.push_back(sources);
  return entry->second;
}

Id Graph::input(Source source, int64_t index) {
  return add({.op = Op::Input, .source = source, .index = index});
}

Id Graph::constant(double value) { return add({.bits = std::bit_cast<uint64_t>(value)}); }

std::optional<double> Graph::constant_value(Id id) const {
  if ((*this)[id].op != Op::Constant) return std::nullopt;
  return std::bit_cast<double>((*this)[id].bits);
}

bool Graph::is_truth(Id id) const {
  const auto& [op, arguments] = std::tie((*this)[id].op, (*this)[id].arguments);
  return op == Op::Less || op == Op::LessEqual || op == Op::Equal ||
         (op == Op::Mul && is_truth(arguments[0]) && arguments[0] != arguments[1] &&
          is_truth(arguments[1])) ||
         (op == Op::Sub && constant_value(arguments[0]) == 1.0 && is_truth(arguments[1]));
}

std::optional<Id> Graph::simplify(Op op, const std::vector<Id>& arguments) {
  std::array<std::optional<double>, 3> known;
  std::ranges::transform(arguments, known.begin(), [&](Id id) { return constant_value(id); });
  const auto [a, b, c] = known;
  if (std::ranges::all_of(arguments, [&](Id id) { return constant_value(id).has_value(); })) {
    return constant(operation(op).value(a.value_or(0), b.value_or(0), c.value_or(0)));
  }
  if ((op == Op::Add && a == 0.0) || (op == Op::Mul && a == 1.0)) return arguments[1];
  if ((op == Op::Add || op == Op::Sub) && b == 0.0) return arguments[0];
  if ((op == Op::Mul || op == Op::Div || op == Op::Pow) && b == 1.0) return arguments[0];
  if (op == Op::Scale && a == 0.0) return arguments[0];
  if (op == Op::Scale && (a || (b && std::isfinite(*b)))) return apply(Op::Mul, arguments);
  if (op == Op::Equal && b == 0.0 && is_truth(arguments[0]))
    return apply(Op::Sub, {constant(1), arguments[0]});
  if (op == Op::Sub && a == 1.0 && (*this)[arguments[1]].op == Op::Sub && is_truth(arguments[1]))
    return (*this)[arguments[1]].arguments[1];
  if (op == Op::Mul && (a == 0.0 || b == 0.0) && is_truth(arguments[a ? 1 : 0])) return constant(0);
  if (op == Op::Select && arguments[1] == arguments[2]) return arguments[1];
  if (op == Op::Select && a) return arguments[*a != 0 ? 1 : 2];
  if (op == Op::Pow && b) return simplify_power(arguments[0], *b);
  return std::nullopt;
}

std::optional<Id> Graph::simplify_power(Id base, double exponent) {
  if (exponent == 0.5) return apply(Op::Sqrt, {base});
  if (exponent != std::floor(exponent) || exponent == 0 || std::abs(exponent) > 16)
    return std::nullopt;
  const auto power = [&](double n) { return apply(Op::Pow, {base, constant(n)}); };
  if (exponent < 0) return apply(Op::Div, {constant(1), power(-exponent)});
  return apply(Op::Mul, {power(std::floor(exponent / 2)), power(std::ceil(exponent / 2))});
}

Id Graph::apply(Op op, std::vector<Id> arguments) {
  int width = 1;
  for (const Id argument : arguments) width = std::max(width, (*this)[argument].width);
  if (const auto simpler = simplify(op, arguments); simpler && (*this)[*simpler].width == width) {
    return *simpler;
  }
  if (op == Op::Add || op == Op::Mul) std::ranges::sort(arguments);
  return add({.op = op, .width = width, .arguments = std::move(arguments)});
}

Id Graph::variable(Id value, int64_t number) {
  return add({.op = Op::Variable, .arguments = {value}, .index = number});
}

std::optional<Id> Graph::whole_vector(std::span<const Id> scalars) const {
  if (scalars.empty() || scalars[0] < 0 || (*this)[scalars[0]].op != Op::Pick) return std::nullopt;
  const Id vector = (*this)[scalars[0]].arguments[0];
  if ((*this)[vector].width != std::ssize(scalars)) return std::nullopt;
  for (int64_t i = 0; const Id scalar : scalars) {
    const auto& element = (*this)[scalar];
    if (element.op != Op::Pick || element.arguments[0] != vector || element.index != i++) {
      return std::nullopt;
    }
  }
  return vector;
}

Id Graph::pack(std::span<const Id> scalars) {
  if (scalars.size() == 1) return scalars[0];
  if (const auto vector = whole_vector(scalars)) return *vector;
  return add({.op = Op::Pack,
              .width = static_cast<int>(scalars.size()),
              .arguments = {scalars.begin(), scalars.end()}});
}

Id Graph::pick(Id vector, int64_t index) {
  if ((*this)[vector].width == 1) return vector;
  if ((*this)[vector].op == Op::Pack) return (*this)[vector].arguments[index];
  return add({.op = Op::Pick, .arguments = {vector}, .index = index});
}

Id Graph::linear(const Layer& layer, Id vector) {
  return add({.op = Op::Linear,
              .width = layer.transposed ? layer.columns : layer.rows,
              .arguments = {vector},
              .layer = layer});
}

Id Graph::outer(const Layer& layer, Id output_gradient, Id vector) {
  // Numbered so that two equal contributions both count.
  return add(
      {.op = Op::Outer, .arguments = {output_gradient, vector}, .index = size(), .layer = layer});
}

std::vector<Id> Graph::needed_by(std::span<const Id> results) const {
  std::vector<bool> needed(size());
  for (const Id result : results) needed[result] = true;
  std::vector<Id> order;
  for (Id id = size() - 1; id >= 0; --id) {
    if (!needed[id]) continue;
    order.push_back(id);
    for (const Id argument : (*this)[id].arguments) needed[argument] = true;
  }
  std::ranges::reverse(order);
  return order;
}

}  // namespace odeon::compile
