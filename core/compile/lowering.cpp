#include "odeon/core/compile/lowering.h"

#include <algorithm>
#include <map>
#include <numbers>
#include <set>

namespace odeon::compile {
namespace {

Tensor operand_ids(Graph& graph, const c10::IValue& value) {
  if (value.isString() && value.toStringRef() != "none") {
    throw Unsupported("the compiler lacks the mode '" + value.toStringRef() + "'");
  }
  if (value.isTensor() && value.toTensor().defined()) return value.toTensor();
  return at::scalar_tensor(value.isScalar() ? graph.constant(value.toScalar().toDouble()) : -1,
                           at::kLong);
}

/// Applies `rule` along one row. A row that is a layer's output stays a single vector instruction.
void lower_row(Graph& graph, const Rule& rule, const std::vector<std::span<const Id>>& rows,
               std::span<int64_t> results) {
  std::vector<Expr> operands(rows.size());
  const auto operand = [&](Id id) { return Expr{id < 0 ? nullptr : &graph, id}; };
  if (std::ranges::any_of(rows, [&](auto row) { return graph.whole_vector(row).has_value(); })) {
    std::ranges::transform(rows, operands.begin(), [&](auto row) {
      const bool uniform = std::ranges::count(row, row[0]) == std::ssize(row);
      return operand(uniform && (row[0] < 0 || graph.constant_value(row[0])) ? row[0]
                                                                             : graph.pack(row));
    });
    const Id vector = rule(operands).id;
    for (int64_t i = 0; auto& result : results) result = graph.pick(vector, i++);
    return;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    std::ranges::transform(rows, operands.begin(), [&](auto row) { return operand(row[i]); });
    results[i] = rule(operands).id;
  }
}

Expr is_true(Expr x) { return 1 - equal(x, x.like(0)); }

Lowering each(Rule rule) {
  return [rule = std::move(rule)](const Call& call) {
    std::vector<Tensor> operands;
    for (const auto& value : call.arguments) operands.push_back(operand_ids(call.graph, value));
    // Arithmetic on booleans saturates: true + true is true.
    const Rule saturating = [&](Operands x) { return is_true(rule(x)); };
    return map_elements(call.graph, call.result_type == at::kBool ? saturating : rule, operands);
  };
}

Lowering unary(Op op) {
  return each([op](Operands x) { return apply(op, x[0]); });
}

Lowering binary(Op op) {
  return each([op](Operands x) { return apply(op, x[0], x[1]); });
}

Tensor combine(Graph& graph, Op op, const Tensor& a, const Tensor& b) {
  return map_elements(graph, [op](Operands x) { return apply(op, x[0], x[1]); }, {a, b});
}

Tensor negated(Graph& graph, const Tensor& ids) {
  return map_elements(graph, [](Operands x) { return -x[0]; }, {ids});
}

/// Keeps the dimension.
Tensor fold(Graph& graph, Op op, const Tensor& ids, int64_t dim) {
  constexpr int64_t kLongestChain = 16;
  constexpr int64_t kMostLines = 4;
  const auto length = ids.size(dim);
  if (length == 0) throw Unsupported("it reduces an empty tensor");
  if (length == 1) return ids;
  if (graph.form() == Form::Arrays) {
    if (op == Op::Add) return sum_arrays(graph, ids, dim);
    const bool has_few_lines = ids.numel() <= kMostLines * length;
    if (op == Op::Max && has_few_lines) return largest_of_arrays(graph, ids, dim);
    if (op == Op::Min && has_few_lines)
      return negated(graph, largest_of_arrays(graph, negated(graph, ids), dim));
  }
  if (length > kLongestChain) {
    const auto half = length / 2;
    const auto pairs = combine(graph, op, ids.narrow(dim, 0, half), ids.narrow(dim, half, half));
    return fold(graph, op, at::cat({pairs, ids.slice(dim, 2 * half)}, dim), dim);
  }
  auto total = ids.narrow(dim, 0, 1);
  for (int64_t i = 1; i < length; ++i) total = combine(graph, op, total, ids.narrow(dim, i, 1));
  return total;
}

Tensor reduce(const Call& call, Op op) {
  auto ids = call.arguments[0].toTensor();
  const bool has_dims = call.arguments.size() > 2;
  std::vector<int64_t> dims;
  if (has_dims && call.arguments[1].isInt()) dims = {call.arguments[1].toInt()};
  if (has_dims && call.arguments[1].isList()) dims = call.arguments[1].toIntVector();
  if (dims.empty()) dims = {c10::irange(ids.dim()).begin(), c10::irange(ids.dim()).end()};
  for (const auto dim : dims) ids = fold(call.graph, op, ids, dim);
  return has_dims && call.arguments[2].toBool() ? ids : ids.squeeze(dims);
}

Tensor mean(const Call& call) {
  const auto total = reduce(call, Op::Add);
  const auto count = call.arguments[0].toTensor().numel() / total.numel();
  return combine(call.graph, Op::Div, total, operand_ids(call.graph, count));
}

Tensor contract(Graph& graph, const Tensor& a, const Tensor& b, int64_t dim) {
  return (graph.form() == Form::Arrays ? contract_arrays(graph, a, b, dim)
                                       : fold(graph, Op::Add, combine(graph, Op::Mul, a, b), dim))
      .squeeze(dim);
}

/// Serves dot, mv, mm and bmm.
Tensor product(Graph& graph, const Tensor& a, const Tensor& b) {
  return b.dim() == 1 ? contract(graph, a, b, -1)
                      : contract(graph, a.unsqueeze(-1), b.unsqueeze(-3), -2);
}

Tensor matrix_product(const Call& call) {
  return product(call.graph, call.arguments[0].toTensor(), call.arguments[1].toTensor());
}

Tensor added_product(const Call& call) {
  const auto& x = call.arguments;
  return map_elements(call.graph, [](Operands y) { return y[2] * y[0] + y[3] * y[1]; },
                      {x[0].toTensor(), product(call.graph, x[1].toTensor(), x[2].toTensor()),
                       operand_ids(call.graph, x[3]), operand_ids(call.graph, x[4])});
}

Tensor cast(const Call& call) {
  const auto& ids = call.arguments[0].toTensor();
  if (call.result_type != at::kBool) return ids;
  return map_elements(call.graph, [](Operands x) { return is_true(x[0]); }, {ids});
}

Tensor padded(const Call& call) {
  return at::constant_pad_nd(call.arguments[0].toTensor(), call.arguments[1].toIntVector(),
                             call.graph.constant(call.arguments[2].toScalar().toDouble()));
}

/// `index_add`, with indices that are constants.
Tensor added_at(const Call& call) {
  auto& graph = call.graph;
  const auto& start = call.arguments[0].toTensor();
  const auto dim = call.arguments[1].toInt();
  const auto indices = call.arguments[2].toTensor().contiguous();
  const auto terms =
      combine(graph, Op::Mul, call.arguments[3].toTensor(), operand_ids(graph, call.arguments[4]));
  // The terms of one place are laid side by side, and summed.
  std::vector<int64_t> counts(start.size(dim));
  std::vector<int64_t> slots;
  for (const auto index : elements(indices)) {
    const auto place = constant_at(graph, index);
    if (!place) throw Unsupported("it indexes by a value");
    const auto position = static_cast<int64_t>(*place);
    slots.push_back(position + ++counts.at(position) * start.size(dim));
  }
  std::vector layers(std::ranges::max(counts) + 1, at::full_like(start, graph.constant(0)));
  layers[0] = start;
  const auto all = at::cat(layers, dim).index_copy(dim, to_indices(slots), terms);
  return fold(graph, Op::Add, at::stack(all.chunk(std::ssize(layers), dim)), 0).squeeze(0);
}

Expr at_least(Expr x, Expr low) { return low.graph == nullptr ? x : select(less(x, low), low, x); }
Expr at_most(Expr x, Expr high) {
  return high.graph == nullptr ? x : select(less(high, x), high, x);
}

Expr softplus(Operands x) {
  const auto scaled = x[1] * x[0];
  return select(less(x[2], scaled), x[0], apply(Op::Log1p, apply(Op::Exp, scaled)) / x[1]);
}

Expr times_logarithm(Operands x) {
  const auto zero = x[0].like(0);
  return x[0] * select(equal(x[0], zero) * equal(x[1], zero), zero, apply(Op::Log, x[1]));
}

Expr gelu(Operands x) { return 0.5 * x[0] * (1 + apply(Op::Erf, std::sqrt(0.5) * x[0])); }

const std::map<std::string_view, Lowering>& lowerings() {
  const auto both = each([](Operands x) { return is_true(x[0]) * is_true(x[1]); });
  const auto either = each([](Operands x) { return is_true(x[0]) + is_true(x[1]); });
  const auto negation = each([](Operands x) { return equal(x[0], x[0].like(0)); });
  static const std::map<std::string_view, Lowering> table{
      {"_to_copy", cast},
      {"abs", unary(Op::Abs)},
      {"acos", unary(Op::Acos)},
      {"add", each([](Operands x) { return x[0] + x[2] * x[1]; })},
      {"addmm", added_product},
      {"amax", [](const Call& call) { return reduce(call, Op::Max); }},
      {"amin", [](const Call& call) { return reduce(call, Op::Min); }},
      {"asin", unary(Op::Asin)},
      {"atan", unary(Op::Atan)},
      {"atan2", binary(Op::Atan2)},
      {"bitwise_and", both},
      {"bitwise_not", negation},
      {"bitwise_or", either},
      {"bmm", matrix_product},
      {"ceil", each([](Operands x) { return -apply(Op::Floor, -x[0]); })},
      {"clamp", each([](Operands x) { return at_most(at_least(x[0], x[1]), x[2]); })},
      {"clamp_max", each([](Operands x) { return at_most(x[0], x[1]); })},
      {"clamp_min", each([](Operands x) { return at_least(x[0], x[1]); })},
      {"constant_pad_nd", padded},
      {"cos", unary(Op::Cos)},
      {"cosh", unary(Op::Cosh)},
      {"detach", unary(Op::Detach)},
      {"div", binary(Op::Div)},
      {"dot", matrix_product},
      {"eq", binary(Op::Equal)},
      {"erf", unary(Op::Erf)},
      {"exp", unary(Op::Exp)},
      {"expm1", unary(Op::Expm1)},
      {"fill", each([](Operands x) { return x[1]; })},
      {"floor", unary(Op::Floor)},
      {"ge", each([](Operands x) { return apply(Op::LessEqual, x[1], x[0]); })},
      {"gelu", each(gelu)},
      {"gt", each([](Operands x) { return less(x[1], x[0]); })},
      {"hypot", each([](Operands x) { return apply(Op::Sqrt, x[0] * x[0] + x[1] * x[1]); })},
      {"index_add", added_at},
      {"le", binary(Op::LessEqual)},
      {"log", unary(Op::Log)},
      {"log10", each([](Operands x) { return std::numbers::log10e * apply(Op::Log, x[0]); })},
      {"log1p", unary(Op::Log1p)},
      {"logical_and", both},
      {"logical_not", negation},
      {"logical_or", either},
      {"lt", binary(Op::Less)},
      {"masked_fill", each([](Operands x) { return select(x[1], x[2], x[0]); })},
      {"maximum", binary(Op::Max)},
      {"mean", mean},
      {"minimum", binary(Op::Min)},
      {"mm", matrix_product},
      {"mul", binary(Op::Mul)},
      {"mv", matrix_product},
      {"ne", each([](Operands x) { return 1 - equal(x[0], x[1]); })},
      {"neg", unary(Op::Neg)},
      {"pow", binary(Op::Pow)},
      {"prod", [](const Call& call) { return reduce(call, Op::Mul); }},
      {"reciprocal", each([](Operands x) { return 1 / x[0]; })},
      {"relu", each([](Operands x) {
         return select(apply(Op::LessEqual, x[0], x[0].like(0)), x[0].like(0), x[0]);
       })},
      {"remainder", binary(Op::Mod)},
      {"rsqrt", each([](Operands x) { return 1 / apply(Op::Sqrt, x[0]); })},
      {"rsub", each([](Operands x) { return x[1] - x[2] * x[0]; })},
      {"sigmoid", unary(Op::Sigmoid)},
      {"sign", unary(Op::Sign)},
      {"silu", each([](Operands x) { return x[0] * apply(Op::Sigmoid, x[0]); })},
      {"sin", unary(Op::Sin)},
      {"sinh", unary(Op::Sinh)},
      {"softplus", each(softplus)},
      {"sqrt", unary(Op::Sqrt)},
      {"sub", each([](Operands x) { return x[0] - x[2] * x[1]; })},
      {"sum", [](const Call& call) { return reduce(call, Op::Add); }},
      {"tan", unary(Op::Tan)},
      {"tanh", unary(Op::Tanh)},
      {"where", each([](Operands x) { return select(x[0], x[1], x[2]); })},
      {"xlogy", each(times_logarithm)},
  };
  return table;
}

}  // namespace

Tensor map_elements(Graph& graph, const Rule& rule, const std::vector<Tensor>& operands) {
  if (graph.form() == Form::Arrays) return map_arrays(graph, rule, operands);
  const auto broadcast = at::broadcast_tensors(operands);
  auto result = at::empty(broadcast[0].sizes(), at::kLong);
  const auto width = static_cast<size_t>(result.dim() == 0 ? 1 : result.size(-1));
  std::vector<std::vector<Id>> lists;
  for (const auto& operand : broadcast) lists.push_back(id_list(operand));
  for (size_t start = 0; start < lists[0].size(); start += width) {
    std::vector<std::span<const Id>> rows;
    for (const auto& list : lists) rows.push_back(std::span(list).subspan(start, width));
    lower_row(graph, rule, rows, elements(result).subspan(start, width));
  }
  return result;
}

const Lowering* find_lowering(std::string_view name) {
  static const auto& table = lowerings();
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

bool rearranges(std::string_view name) {
  static const std::set<std::string_view> names{
      "_unsafe_view", "alias",  "cat",    "clone",        "diagonal", "expand",
      "flip",         "gather", "index",  "index_select", "permute",  "repeat",
      "reshape",      "roll",   "select", "slice",        "split",    "split_with_sizes",
      "squeeze",      "stack",  "t",      "transpose",    "unbind",   "unsqueeze",
      "view"};
  return names.contains(name);
}

bool reads_only_shape(std::string_view name) {
  static const std::set<std::string_view> names{"empty_like", "full_like", "new_empty",
                                                "new_full",   "new_ones",  "new_zeros",
                                                "ones_like",  "zeros_like"};
  return names.contains(name);
}

}  // namespace odeon::compile
