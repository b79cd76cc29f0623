#include "odeon/core/compile/script_program.h"

#include <fmt/ranges.h>

#include "odeon/core/compile/recording.h"

namespace odeon::compile {
namespace {

/// Where the operations of numbers are not written like those of tensors.
std::string_view script_of_numbers(Op op) {
  static const std::map<Op, std::string_view> own{
      {Op::Detach, "{0}"},
      {Op::Scale, "0.0 if {0} == 0.0 else {0} * {1}"},
      {Op::Mod, "{0} - {1} * ({0} // {1})"},
      {Op::Less, "float({0} < {1})"},
      {Op::LessEqual, "float({0} <= {1})"},
      {Op::Equal, "float({0} == {1})"},
      {Op::Select, "{1} if {0} != 0.0 else {2}"},
      {Op::Min, "{0} if {0} < {1} or {0} != {0} else {1}"},
      {Op::Max, "{0} if {0} > {1} or {0} != {0} else {1}"},
      {Op::Abs, "torch.fabs({0})"},
      {Op::Sign, "float({0} > 0.0) - float({0} < 0.0)"},
      {Op::Floor, "{0} // 1.0"},
      {Op::Sigmoid, "1.0 / (1.0 + torch.exp(-{0}))"}};
  return own.contains(op) ? own.at(op) : operation(op).script;
}

/// Python's own operations raise errors where the solver expects an infinity or a NaN, so it takes
/// them from `floats`, in models/export/python.script.
std::string python_of_numbers(Op op) {
  static const std::map<Op, std::string_view> own{{Op::Div, "floats.divide({0}, {1})"},
                                                  {Op::Mod, "floats.remainder({0}, {1})"},
                                                  {Op::Abs, "abs({0})"},
                                                  {Op::Floor, "floats.floor({0})"}};
  constexpr std::string_view kLibrary = "torch.";
  std::string pattern(own.contains(op) ? own.at(op) : script_of_numbers(op));
  const auto call = pattern.find(kLibrary);
  return call == std::string::npos ? pattern : pattern.replace(call, kLibrary.size(), "floats.");
}

class ScriptWriter {
 public:
  ScriptWriter(const Program& program, ScriptScope& scope)
      : program_(program),
        recording_(record(program)),
        graph_(recording_.trace.graph),
        scope_(scope),
        expressions_(graph_, scope) {}

  std::string with_tensors() {
    text_ += expressions_.preamble();
    line(1, "row = torch.arange(rows, device=fixed.device).double().unsqueeze(1)");
    line(1, "zero = torch.zeros_like(row)");
    line(1, "running1 = zero == 0");
    for (size_t i = 0; const auto width : recording_.variables)
      line(1, "variable{} = zero.expand([rows, {}])", i++, width);
    for (size_t i = 0; const auto columns : program_.log_columns)
      line(1, "log{} = [row.new_zeros([0, {}])]", i++, columns + 1);
    for (const auto& statement : recording_.statements) write_masked(statement, 1);
    line(1, "logs = [{}]", each_log("torch.cat(log{0})"));
    line(1, "return [log[log[:, 0].sort(stable=True, dim=0)[1]] for log in logs]");
    return text_;
  }

  std::string with_numbers() {
    if (!is_python()) line(1, "constants: List[float] = self.constants.tolist()");
    for (size_t i = 0; i < program_.table_columns.size(); ++i)
      line(1, "table{0}: List[float] = tables[{0}].flatten().tolist()", i);
    for (size_t i = 0; i < program_.log_columns.size(); ++i) line(1, "log{}: List[float] = []", i);
    line(1, "for number in range(fixed.size(0)):");
    line(2, "row = float(number)");
    line(2, "own_fitted: List[float] = fitted[number].tolist()");
    line(2, "own_fixed: List[float] = fixed[number].tolist()");
    for (size_t i = 0; i < recording_.variables.size(); ++i) line(2, "variable{} = 0.0", i);
    for (const auto& statement : recording_.statements) write_plain(statement, 2);
    // TorchScript's `tensor` passes a list through float32, whatever type it is asked for.
    const auto* as_tensor =
        is_python()
            ? "torch.tensor(log{0}, dtype=fixed.dtype, device=fixed.device).view([-1, {1}])"
            : "torch.cat([fixed.new_full([1], x) for x in log{0} + [0.0]])[:-1].view([-1, {1}])";
    line(1, "return [{}]", each_log(as_tensor));
    return text_;
  }

 private:
  using Kind = Statement::Kind;

  bool is_python() const { return scope_.dialect == Dialect::Python; }

  template <class... Args>
  void line(int depth, fmt::format_string<Args...> format, Args&&... args) {
    text_ += std::string(4 * depth, ' ') + fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  /// `pattern` has `{0}` for a log's number and `{1}` for its columns.
  std::string each_log(std::string_view pattern) const {
    std::vector<std::string> parts;
    for (const auto columns : program_.log_columns)
      parts.push_back(fmt::format(fmt::runtime(pattern), parts.size(), columns + 1));
    return fmt::format("{}", fmt::join(parts, ", "));
  }

  void write_masked(const Statement& statement, int depth) {
    const auto& [kind, target, values, results, body, graph_size] = statement;
    if (kind == Kind::Compute) {
      for (const Id id : values) line(depth, "v{} = {}", id, expressions_.expression(id));
    } else if (kind == Kind::Read) {
      line(depth, "v{} = variable{}", results[0], target);
    } else if (kind == Kind::Write) {
      line(depth, "variable{0} = torch.where(running{1}, v{2}, variable{0})", target, depth,
           values[0]);
    } else if (kind == Kind::LookUp) {
      line(depth, "entry{} = tables[{}][torch.where(running{}, v{}, zero).long().flatten()]",
           results[0], target, depth, values[0]);
      for (size_t i = 0; i < results.size(); ++i)
        line(depth, "v{} = entry{}.narrow(1, {}, {})", results[i], results[0], i,
             graph_[results[i]].width);
    } else if (kind == Kind::Append) {
      line(depth, "log{}.append(torch.cat([row, {}], 1)[running{}.flatten()])", target,
           expressions_.columns(values), depth);
    } else if (kind == Kind::LeaveUnless) {
      line(depth, "running{0} = running{0} & (v{1} != 0)", depth, values[0]);
      line(depth, "if not bool(running{}.any()):", depth);
      line(depth + 1, "break");
    } else if (kind == Kind::When) {
      line(depth, "running{} = running{} & (v{} != 0)", depth + 1, depth, values[0]);
      line(depth, "if bool(running{}.any()):", depth + 1);
      line(depth + 1, "pass");
    } else {
      line(depth, "running{} = running{}", depth + 1, depth);
      line(depth, "while True:");
    }
    for (const auto& inner : body) write_masked(inner, depth + 1);
  }

  std::string number_expression(Id id) {
    const auto& instruction = graph_[id];
    if (const auto value = graph_.constant_value(id)) {
      if (is_python()) return python_number(*value);
      scope_.constants.push_back(*value);
      return fmt::format("constants[{}]", scope_.constants.size() - 1);
    }
    if (instruction.op == Op::Input)
      return fmt::format("own_{}[{}]", instruction.source == Source::Fitted ? "fitted" : "fixed",
                         instruction.index);
    if (instruction.op == Op::Locate)
      return expressions_.look_up("float(torch.bucketize({0}, {1}, right=True))", id);
    if (instruction.op == Op::Entry) return expressions_.look_up("float({1}[int({0})])", id);
    return is_python() ? expressions_.call(python_of_numbers(instruction.op), id)
                       : expressions_.call(script_of_numbers(instruction.op), id);
  }

  void write_plain(const Statement& statement, int depth) {
    const auto& [kind, target, values, results, body, graph_size] = statement;
    if (kind == Kind::Compute) {
      for (const Id id : values) line(depth, "v{} = {}", id, number_expression(id));
    } else if (kind == Kind::Read) {
      line(depth, "v{} = variable{}", results[0], target);
    } else if (kind == Kind::Write) {
      line(depth, "variable{} = v{}", target, values[0]);
    } else if (kind == Kind::LookUp) {
      for (size_t i = 0; i < results.size(); ++i)
        line(depth, "v{} = table{}[int(v{}) * {} + {}]", results[i], target, values[0],
             results.size(), i);
    } else if (kind == Kind::Append) {
      line(depth, "log{}.extend([row, v{}])", target, fmt::join(values, ", v"));
    } else if (kind == Kind::LeaveUnless) {
      line(depth, "if v{} == 0.0:", values[0]);
      line(depth + 1, "break");
    } else if (kind == Kind::When) {
      line(depth, "if v{} != 0.0:", values[0]);
      line(depth + 1, "pass");
    } else {
      line(depth, "while True:");
    }
    for (const auto& inner : body) write_plain(inner, depth + 1);
  }

  const Program& program_;
  Recording recording_;
  const Graph& graph_;
  ScriptScope& scope_;
  ScriptExpressions expressions_;
  std::string text_;
};

}  // namespace

std::string emit_script_program(std::string_view name, const Program& program, ScriptValues values,
                                ScriptScope& scope) {
  ScriptWriter writer(program, scope);
  return fmt::format(
      "{}def {}(self, fitted: Tensor, fixed: Tensor, tables: List[Tensor]) -> List[Tensor]:\n{}\n",
      scope.dialect == Dialect::Python ? "@torch.no_grad()\n" : "", name,
      values == ScriptValues::Tensors ? writer.with_tensors() : writer.with_numbers());
}

}  // namespace odeon::compile
