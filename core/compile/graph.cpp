#include "odeon/core/compile/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <queue>

namespace odeon::compile {
namespace {

constexpr Id kLargestGraph = 2'000'000;

double number_from_bits(uint64_t bits) { return std::bit_cast<double>(bits); }

std::vector<uint64_t> bits_of_all(std::span<const double> values) {
  std::vector<uint64_t> bits;
  for (const double value : values) bits.push_back(std::bit_cast<uint64_t>(value));
  return bits;
}

}  // namespace

std::vector<double> ArrayDetails::numbers() const {
  std::vector<double> all(values.size());
  std::ranges::transform(values, all.begin(), number_from_bits);
  return all;
}

double look_up_number(const Instruction& look_up, double x) {
  const auto& list = look_up.array.values;
  if (look_up.op == Op::Entry) return number_from_bits(list.at(static_cast<size_t>(x)));
  return static_cast<double>(std::ranges::upper_bound(list, x, {}, number_from_bits) -
                             list.begin());
}

Graph::Graph(const Graph& other) : form_(other.form_) {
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
  int cells = stored.op == Op::Linear ? static_cast<int>(stored.index) : 0;
  for (const Id argument : stored.arguments) {
    sources |= sources_[argument];
    if (is_elementwise(stored.op) && (*this)[argument].width > 1)
      cells = std::max(cells, cells_[argument]);
  }
  cells_.push_back(cells);
  instructions_.emplace_back(entry);
  sources_.push_back(sources);
  return entry->second;
}

Id Graph::input(Source source, int64_t index, int64_t width) {
  return add({.op = Op::Input, .width = static_cast<int>(width), .source = source, .index = index});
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

Id Graph::look_up(Op op, std::span<const double> list, Id argument) {
  Instruction instruction{.op = op,
                          .width = (*this)[argument].width,
                          .arguments = {argument},
                          .array = {.values = bits_of_all(list)}};
  const auto number = constant_value(argument);
  return number ? constant(look_up_number(instruction, *number)) : add(std::move(instruction));
}

Id Graph::variable(Id value, int64_t number) {
  return add(
      {.op = Op::Variable, .width = (*this)[value].width, .arguments = {value}, .index = number});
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

Id Graph::linear(const Layer& layer, Id vector, int64_t cells) {
  const int units = layer.transposed ? layer.columns : layer.rows;
  return add({.op = Op::Linear,
              .width = units * padded_cells(static_cast<int>(cells)),
              .arguments = {vector},
              .index = cells,
              .layer = layer});
}

Id Graph::outer(const Layer& layer, Id output_gradient, Id vector, int64_t cells) {
  // Numbered so that two equal contributions both count.
  return add({.op = Op::Outer,
              .arguments = {output_gradient, vector},
              .index = cells,
              .bits = static_cast<uint64_t>(size()),
              .layer = layer});
}

Id Graph::table(std::span<const double> values) {
  auto bits = bits_of_all(values);
  if (std::ranges::count(bits, bits[0]) == std::ssize(bits)) return constant(values[0]);
  return add({.op = Op::Table,
              .width = static_cast<int>(values.size()),
              .array = {.values = std::move(bits)}});
}

Id Graph::collect(int64_t width, std::vector<Id> arguments, std::vector<Run> runs) {
  if (runs.size() == 1 && runs[0] == Run{.length = static_cast<int>(width)} &&
      (*this)[arguments[0]].width == width)
    return arguments[0];
  if (runs.empty() && width == 1) return constant(0);
  std::ranges::stable_sort(runs, {}, &Run::argument);
  return add({.op = Op::Collect,
              .width = static_cast<int>(width),
              .arguments = std::move(arguments),
              .array = {.runs = std::move(runs)}});
}

Id Graph::resize(Id value, int64_t width) {
  const int own = (*this)[value].width;
  if (own == width) return value;
  if (constant_value(value) == 0.0) return collect(width, {}, {});
  return collect(width, {value},
                 {own == 1 ? Run{.length = static_cast<int>(width), .from_stride = 0}
                           : Run{.length = own, .to_stride = 0}});
}

Id Graph::largest(Id vector) {
  return (*this)[vector].width == 1 ? vector : add({.op = Op::Largest, .arguments = {vector}});
}

Id Graph::factor(std::shared_ptr<const SparsePattern> pattern, Id entries) {
  return add({.op = Op::Factor,
              .width = (*this)[entries].width,
              .arguments = {entries},
              .array = {.pattern = std::move(pattern)}});
}

Id Graph::solve(Id factor, Id vector, bool transposed) {
  return add({.op = Op::Solve,
              .width = (*this)[vector].width,
              .arguments = {factor, vector},
              .index = transposed ? 1 : 0});
}

std::vector<Id> Graph::needed_by(std::span<const Id> results) const {
  // The work grows with what is needed, since a large graph is often asked about a small part.
  std::priority_queue<Id> waiting(results.begin(), results.end());
  std::vector<Id> order;
  while (!waiting.empty()) {
    const Id id = waiting.top();
    waiting.pop();
    if (!order.empty() && order.back() == id) continue;
    order.push_back(id);
    for (const Id argument : (*this)[id].arguments) waiting.push(argument);
  }
  std::ranges::reverse(order);
  return order;
}

}  // namespace odeon::compile
