#include "odeon/core/compile/torchscript.h"

#include <fmt/ranges.h>

#include <array>

namespace odeon::compile {

std::string script_columns(const Graph& graph, std::span<const Id> ids) {
  constexpr auto kPerRow =
      mask(Source::Carry, Source::Fitted, Source::Fixed, Source::Signal, Source::Local);
  std::vector<std::string> columns;
  for (const Id id : ids) {
    const bool is_column = graph[id].op == Op::Input && (graph.sources(id) & kPerRow) != 0;
    columns.push_back(
        fmt::format(is_column ? fmt::runtime("v{}") : fmt::runtime("v{}.expand([rows, 1])"), id));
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

std::string script_layer(const Instruction& instruction) {
  const auto& layer = instruction.layer;
  return fmt::format(
      "torch.linear(v{}.expand([rows, -1]), self.shared.narrow(0, {}, {}).view([{}, {}]), {})",
      instruction.arguments[0], layer.matrix, layer.rows * layer.columns, layer.rows, layer.columns,
      layer.bias < 0 ? "None"
                     : fmt::format("self.shared.narrow(0, {}, {})", layer.bias, layer.rows));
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
               ? fmt::format("{}.narrow(1, {}, 1)", kArguments.at(source), instruction.index)
               : fmt::format("self.shared[{}]", instruction.index);
  }
  if (instruction.op == Op::Pack) return script_columns(graph, instruction.arguments);
  if (instruction.op == Op::Pick)
    return fmt::format("v{}.narrow(1, {}, 1)", instruction.arguments[0], instruction.index);
  if (instruction.op == Op::Linear) return script_layer(instruction);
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
