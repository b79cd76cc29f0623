#include "odeon/core/compile/script_step.h"

#include <c10/util/accumulate.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>

#include "odeon/core/compile/arrays/collector.h"
#include "odeon/core/compile/sparse_pattern.h"

namespace odeon::compile {

bool is_reserved_in_scripts(std::string_view name) {
  static const std::set<std::string_view> keywords{
      "False", "None",     "True",  "and",    "as",   "assert", "async",  "await", "break",
      "class", "continue", "def",   "del",    "elif", "else",   "except", "for",   "finally",
      "from",  "global",   "if",    "import", "in",   "is",     "lambda", "not",   "nonlocal",
      "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield", "__debug__"};
  static const std::set<std::string_view> in_methods{
      "self",  "carry",  "fitted", "fixed",      "signals", "rows", "regular",
      "torch", "linear", "number", "numbers_on", "inf",     "nan"};
  const bool is_numbered = name.size() > 1 && name[0] == 'v' &&
                           name.find_first_not_of("0123456789", 1) == std::string_view::npos;
  return is_numbered || keywords.contains(name) || in_methods.contains(name);
}

std::string python_number(double value) {
  if (std::isnan(value)) return "nan";
  auto text = fmt::format("{}", value);
  const bool looks_whole = text.find_first_not_of("-0123456789") == std::string::npos;
  return looks_whole ? text + ".0" : text;
}

std::string ScriptExpressions::preamble() const {
  return fmt::format("    rows = fixed.size(0)\n{}",
                     is_python() ? "    number = numbers_on(fixed.device)\n" : "");
}

std::string ScriptExpressions::name(Id id) const {
  const auto found = names_.find(id);
  return found == names_.end() ? fmt::format("v{}", id) : found->second;
}

std::string ScriptExpressions::columns(std::span<const Id> ids) const {
  constexpr auto kPerRow =
      mask(Source::Carry, Source::Fitted, Source::Fixed, Source::Signal, Source::Local);
  std::vector<std::string> parts;
  for (const Id id : ids) {
    const bool is_column = graph_[id].op == Op::Input && (graph_.sources(id) & kPerRow) != 0;
    parts.push_back(is_column ? name(id)
                              : fmt::format("{}.expand([rows, {}])", name(id), graph_[id].width));
  }
  return parts.empty() ? "fixed[:, :0]" : fmt::format("torch.cat([{}], 1)", fmt::join(parts, ", "));
}

std::string ScriptExpressions::call(std::string_view pattern, Id id) const {
  std::array<std::string, 3> operands;
  for (size_t i = 0; const Id argument : graph_[id].arguments) operands.at(i++) = name(argument);
  return fmt::format(fmt::runtime(pattern), operands[0], operands[1], operands[2]);
}

std::string ScriptExpressions::look_up(std::string_view pattern, Id id) {
  return fmt::format(fmt::runtime(pattern), name(graph_[id].arguments[0]),
                     numbers(graph_[id].array.numbers()));
}

std::string ScriptExpressions::constant(double value) {
  if (!is_python()) {
    scope_.constants.push_back(value);
    return fmt::format("self.constants[{}]", scope_.constants.size() - 1);
  }
  // Both zeros are the same key.
  if (value == 0 && std::signbit(value)) return "(-number[0.0])";
  return fmt::format("number[{}]", python_number(value));
}

/// As a vector among the constants. Each stage of a step moves elements alike, so most are there.
std::string ScriptExpressions::numbers(const std::vector<double>& values) {
  auto& constants = scope_.constants;
  const auto known = std::search(constants.begin(), constants.end(),
                                 std::boyer_moore_searcher(values.begin(), values.end()));
  const auto first = known - constants.begin();
  if (known == constants.end()) constants.insert(constants.end(), values.begin(), values.end());
  return fmt::format("self.constants.narrow(0, {}, {})", first, values.size());
}

/// The elements from `offset` on, among all shared tensors laid end to end. They lie in one tensor.
std::string ScriptExpressions::shared(int64_t offset, const std::vector<int64_t>& shape) const {
  for (const auto& tensor : scope_.shared) {
    if (const auto size = c10::multiply_integers(tensor.shape); offset >= size) {
      offset -= size;
      continue;
    }
    auto text = "self." + tensor.path;
    if (tensor.shape == shape) return text;
    if (tensor.shape.size() != 1) text += ".flatten()";
    text += fmt::format(".narrow(0, {}, {})", offset, c10::multiply_integers(shape));
    return shape.size() == 1 ? text : fmt::format("{}.view({})", text, shape);
  }
  throw std::logic_error("a script reads beyond its shared tensors");
}

std::string ScriptExpressions::input(const Instruction& instruction) const {
  constexpr std::array kArguments{"carry", "fitted", "fixed", "signals"};
  const auto source = static_cast<size_t>(instruction.source);
  if (source >= kArguments.size()) return shared(instruction.index, {instruction.width});
  return fmt::format("{}.narrow(1, {}, {})", kArguments.at(source), instruction.index,
                     instruction.width);
}

std::string ScriptExpressions::layer(const Instruction& instruction) const {
  const auto& own = instruction.layer;
  const auto* linear = is_python() ? "linear" : "torch.linear";
  const auto weights = fmt::format("{}, {}", shared(own.matrix, {own.rows, own.columns}),
                                   own.bias < 0 ? "None" : shared(own.bias, {own.rows}));
  const auto units = fmt::format("{}.expand([rows, -1])", name(instruction.arguments[0]));
  if (instruction.index == 1) return fmt::format("{}({}, {})", linear, units, weights);
  return fmt::format("{}({}.reshape([rows, {}, -1]).mT, {}).mT.flatten(1)", linear, units,
                     own.columns, weights);
}

std::string ScriptExpressions::collect(const Instruction& instruction) {
  const auto& runs = instruction.array.runs;
  auto zeros = fmt::format("fixed.new_zeros([rows, {}])", instruction.width);
  if (runs.empty()) return zeros;
  if (runs.size() == 1 && runs[0] == Run{.from = runs[0].from, .length = instruction.width}) {
    return fmt::format("{}.expand([rows, -1]).narrow(1, {}, {})", name(instruction.arguments[0]),
                       runs[0].from, instruction.width);
  }
  std::vector<int> starts{0};
  for (const Id id : instruction.arguments) starts.push_back(starts.back() + graph_[id].width);
  std::vector<std::pair<int, int>> moves;
  for (const auto& run : runs) {
    for (int k = 0; k < run.length; ++k)
      moves.emplace_back(run.to + k * run.to_stride,
                         starts[run.argument] + run.from + k * run.from_stride);
  }
  std::ranges::sort(moves);
  std::vector<double> targets;
  std::vector<double> origins;
  for (const auto& [to, from] : moves) {
    targets.push_back(to);
    origins.push_back(from);
  }
  auto moved = fmt::format("{}.index_select(1, {}.long())", columns(instruction.arguments),
                           numbers(origins));
  if (only_moves(instruction)) return moved;
  return fmt::format("{}.index_add(1, {}.long(), {})", zeros, numbers(targets), moved);
}

/// Torch has no sparse factors, so the matrix is filled out.
std::string ScriptExpressions::factor(const Instruction& instruction) {
  const auto& pattern = *instruction.array.pattern;
  const int64_t size = pattern.size();
  std::vector<double> places;
  for (int k = 0; k < pattern.entries(); ++k)
    places.push_back(static_cast<double>(pattern.rows()[k] * size + pattern.columns()[k]));
  return fmt::format(
      "{4}(fixed.new_zeros([rows, {0} * {0}]).index_add(1, {1}.long(), "
      "{2}.expand([rows, {3}])).view([rows, {0}, {0}]))",
      size, numbers(places), name(instruction.arguments[0]), instruction.width,
      is_python() ? "torch.linalg.lu_factor_ex" : "torch.linalg_lu_factor_ex");
}

std::string ScriptExpressions::of_arrays(const Instruction& instruction) {
  const auto& arguments = instruction.arguments;
  if (instruction.op == Op::Collect) return collect(instruction);
  if (instruction.op == Op::Factor) return factor(instruction);
  if (instruction.op == Op::Largest) return fmt::format("{}.amax([-1], True)", name(arguments[0]));
  if (instruction.op == Op::Solve) {
    return fmt::format("{3}({0}[0], {0}[1], {1}.expand([rows, {2}]).unsqueeze(2)).squeeze(2)",
                       name(arguments[0]), name(arguments[1]), instruction.width,
                       is_python() ? "torch.linalg.lu_solve" : "torch.linalg_lu_solve");
  }
  return numbers(instruction.array.numbers());
}

std::string ScriptExpressions::expression(Id id) {
  const auto& instruction = graph_[id];
  if (const auto value = graph_.constant_value(id)) return constant(*value);
  if (instruction.op == Op::Input) return input(instruction);
  if (instruction.op == Op::Pack) return columns(instruction.arguments);
  if (instruction.op == Op::Pick)
    return fmt::format("{}.narrow(1, {}, 1)", name(instruction.arguments[0]), instruction.index);
  if (instruction.op == Op::Linear) return layer(instruction);
  if (!is_elementwise(instruction.op)) return of_arrays(instruction);
  if (is_look_up(instruction.op)) return look_up(operation(instruction.op).script, id);
  return call(operation(instruction.op).script, id);
}

std::string ScriptExpressions::mended_gradient(Id id) const {
  const auto& [op, x] = std::tie(graph_[id].op, graph_[id].arguments);
  const auto result = name(id);
  // A first factor that happens to be 0 still has the second as its slope.
  if (op == Op::Scale) {
    return fmt::format("    if {0}.requires_grad:\n        {0} = {1}\n", result,
                       call("{0} * torch.where(({0} != 0) | {1}.isfinite(), {1}, 0.0)", id));
  }
  // Singular rows lie in branches that are not taken, where autograd would give 0 * inf.
  const bool has_pole = op == Op::Log || (op == Op::Div && !graph_.constant_value(x[1]));
  if (!has_pole && op != Op::Sqrt && op != Op::Pow) return "";
  auto regular = result + ".isfinite()";
  if (op == Op::Sqrt) regular += call(" & ({0} != 0)", id);
  if (op == Op::Pow) regular += call(" & (({0} != 0) | ({1} >= 1))", id);
  std::array<std::string, 2> operands;
  std::ranges::transform(x, operands.begin(), [&](Id argument) {
    return fmt::format("torch.where(regular, {0}, {0}.detach())", name(argument));
  });
  return fmt::format("    if {0}.requires_grad:\n        regular = {1}\n        {0} = {2}\n",
                     result, regular,
                     fmt::format(fmt::runtime(operation(op).script), operands[0], operands[1]));
}

std::string emit_script_step(std::string_view name, const Graph& graph, std::span<const Id> outputs,
                             ScriptScope& scope, ScriptNames names) {
  std::vector<Id> statements;
  for (ScriptExpressions unnamed(graph, scope); const Id id : graph.needed_by(outputs)) {
    // Python shows each number where it is used.
    if (scope.dialect == Dialect::Python && graph.constant_value(id)) {
      names[id] = unnamed.expression(id);
    } else {
      statements.push_back(id);
    }
  }
  ScriptExpressions written(graph, scope, std::move(names));
  auto source = fmt::format(
      "def {}(self, carry: Tensor, fitted: Tensor, fixed: Tensor, signals: Tensor) -> Tensor:\n{}",
      name, written.preamble());
  for (const Id id : statements) {
    source += fmt::format("    {} = {}\n{}", written.name(id), written.expression(id),
                          written.mended_gradient(id));
  }
  return source + fmt::format("    return {}\n\n", written.columns(outputs));
}

}  // namespace odeon::compile
