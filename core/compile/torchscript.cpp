#include "odeon/core/compile/torchscript.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

#include "odeon/core/compile/arrays/collector.h"
#include "odeon/core/compile/sparse_pattern.h"

namespace odeon::compile {

std::string script_columns(const Graph& graph, std::span<const Id> ids) {
  constexpr auto kPerRow =
      mask(Source::Carry, Source::Fitted, Source::Fixed, Source::Signal, Source::Local);
  std::vector<std::string> columns;
  for (const Id id : ids) {
    const bool is_column = graph[id].op == Op::Input && (graph.sources(id) & kPerRow) != 0;
    columns.push_back(is_column ? fmt::format("v{}", id)
                                : fmt::format("v{}.expand([rows, {}])", id, graph[id].width));
  }
  return columns.empty() ? "fixed[:, :0]"
                         : fmt::format("torch.cat([{}], 1)", fmt::join(columns, ", "));
}

std::string script_call(std::string_view pattern, const Instruction& instruction) {
  std::array<std::string, 3> operands;
  for (size_t i = 0; const Id argument : instruction.arguments)
    operands.at(i++) = fmt::format("v{}", argument);
  return fmt::format(fmt::runtime(pattern), operands[0], operands[1], operands[2]);
}

namespace {

/// As a vector among the constants. Each stage of a step moves elements alike, so most are there.
std::string script_numbers(const std::vector<double>& numbers, std::vector<double>& constants) {
  const auto known = std::search(constants.begin(), constants.end(),
                                 std::boyer_moore_searcher(numbers.begin(), numbers.end()));
  const auto first = known - constants.begin();
  if (known == constants.end()) constants.insert(constants.end(), numbers.begin(), numbers.end());
  return fmt::format("self.constants.narrow(0, {}, {})", first, numbers.size());
}

std::string script_layer(const Instruction& instruction) {
  const auto& layer = instruction.layer;
  const auto weights = fmt::format(
      "self.shared.narrow(0, {}, {}).view([{}, {}]), {}", layer.matrix, layer.rows * layer.columns,
      layer.rows, layer.columns,
      layer.bias < 0 ? "None"
                     : fmt::format("self.shared.narrow(0, {}, {})", layer.bias, layer.rows));
  const auto input = fmt::format("v{}.expand([rows, -1])", instruction.arguments[0]);
  if (instruction.index == 1) return fmt::format("torch.linear({}, {})", input, weights);
  return fmt::format("torch.linear({}.reshape([rows, {}, -1]).mT, {}).mT.flatten(1)", input,
                     layer.columns, weights);
}

std::string script_collect(const Graph& graph, const Instruction& collect,
                           std::vector<double>& constants) {
  const auto& runs = collect.array.runs;
  auto zeros = fmt::format("fixed.new_zeros([rows, {}])", collect.width);
  if (runs.empty()) return zeros;
  if (runs.size() == 1 && runs[0] == Run{.from = runs[0].from, .length = collect.width}) {
    return fmt::format("v{}.expand([rows, -1]).narrow(1, {}, {})", collect.arguments[0],
                       runs[0].from, collect.width);
  }
  std::vector<int> starts{0};
  for (const Id id : collect.arguments) starts.push_back(starts.back() + graph[id].width);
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
  auto moved =
      fmt::format("{}.index_select(1, {}.long())", script_columns(graph, collect.arguments),
                  script_numbers(origins, constants));
  if (only_moves(collect)) return moved;
  return fmt::format("{}.index_add(1, {}.long(), {})", zeros, script_numbers(targets, constants),
                     moved);
}

/// Torch has no sparse factors, so the matrix is filled out.
std::string script_factor(const Instruction& factor, std::vector<double>& constants) {
  const auto& pattern = *factor.array.pattern;
  const int64_t size = pattern.size();
  std::vector<double> places;
  for (int k = 0; k < pattern.entries(); ++k)
    places.push_back(static_cast<double>(pattern.rows()[k] * size + pattern.columns()[k]));
  return fmt::format(
      "torch.linalg_lu_factor_ex(fixed.new_zeros([rows, {0} * {0}]).index_add(1, {1}.long(), "
      "v{2}.expand([rows, {3}])).view([rows, {0}, {0}]))",
      size, script_numbers(places, constants), factor.arguments[0], factor.width);
}

std::string script_of_arrays(const Graph& graph, const Instruction& instruction,
                             std::vector<double>& constants) {
  const auto& arguments = instruction.arguments;
  if (instruction.op == Op::Collect) return script_collect(graph, instruction, constants);
  if (instruction.op == Op::Factor) return script_factor(instruction, constants);
  if (instruction.op == Op::Largest) return fmt::format("v{}.amax([-1], True)", arguments[0]);
  if (instruction.op == Op::Solve) {
    return fmt::format(
        "torch.linalg_lu_solve(v{0}[0], v{0}[1], v{1}.expand([rows, {2}]).unsqueeze(2)).squeeze(2)",
        arguments[0], arguments[1], instruction.width);
  }
  std::vector<double> values;
  for (const auto bits : instruction.array.values) values.push_back(std::bit_cast<double>(bits));
  return script_numbers(values, constants);
}

/// Statements that compute an operation again, without a gradient in the rows in which it is
/// singular. Those lie in branches that are not taken, where autograd would give 0 * inf.
std::string without_singular_gradients(const Graph& graph, Id id) {
  const auto& [op, x] = std::tie(graph[id].op, graph[id].arguments);
  const bool has_pole = op == Op::Log || (op == Op::Div && !graph.constant_value(x[1]));
  if (!has_pole && op != Op::Sqrt && op != Op::Pow) return "";
  auto regular = fmt::format("v{}.isfinite()", id);
  if (op == Op::Sqrt) regular += fmt::format(" & (v{} != 0)", x[0]);
  if (op == Op::Pow) regular += fmt::format(" & ((v{} != 0) | (v{} >= 1))", x[0], x[1]);
  std::array<std::string, 2> operands;
  std::ranges::transform(x, operands.begin(), [](Id argument) {
    return fmt::format("torch.where(regular, v{0}, v{0}.detach())", argument);
  });
  return fmt::format("    if v{0}.requires_grad:\n        regular = {1}\n        v{0} = {2}\n", id,
                     regular,
                     fmt::format(fmt::runtime(operation(op).script), operands[0], operands[1]));
}

}  // namespace

std::string script_expression(const Graph& graph, Id id, std::vector<double>& constants) {
  const auto& instruction = graph[id];
  if (const auto value = graph.constant_value(id)) {
    constants.push_back(*value);
    return fmt::format("self.constants[{}]", constants.size() - 1);
  }
  if (instruction.op == Op::Input) {
    constexpr std::array kArguments{"carry", "fitted", "fixed", "signals"};
    const auto source = static_cast<size_t>(instruction.source);
    return source < kArguments.size()
               ? fmt::format("{}.narrow(1, {}, {})", kArguments.at(source), instruction.index,
                             instruction.width)
               : fmt::format("self.shared.narrow(0, {}, {})", instruction.index, instruction.width);
  }
  if (instruction.op == Op::Pack) return script_columns(graph, instruction.arguments);
  if (instruction.op == Op::Pick)
    return fmt::format("v{}.narrow(1, {}, 1)", instruction.arguments[0], instruction.index);
  if (instruction.op == Op::Linear) return script_layer(instruction);
  if (!is_elementwise(instruction.op)) return script_of_arrays(graph, instruction, constants);
  return script_call(operation(instruction.op).script, instruction);
}

std::string emit_torchscript(std::string_view name, const Graph& graph, std::span<const Id> outputs,
                             std::vector<double>& constants) {
  auto source = fmt::format(
      "def {}(self, carry: Tensor, fitted: Tensor, fixed: Tensor, signals: Tensor) -> Tensor:\n    "
      "rows = fixed.size(0)\n",
      name);
  for (const Id id : graph.needed_by(outputs))
    source += fmt::format("    v{} = {}\n", id, script_expression(graph, id, constants)) +
              without_singular_gradients(graph, id);
  return source + fmt::format("    return {}\n\n", script_columns(graph, outputs));
}

}  // namespace odeon::compile
