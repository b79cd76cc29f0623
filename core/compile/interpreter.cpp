#include <algorithm>
#include <array>

#include "odeon/core/compile/runner.h"

namespace odeon::compile {
namespace {

/// Runs a recording for one row at a time.
class Interpreter {
 public:
  Interpreter(const Program& program, const Recording& recording, const ProgramInputs& inputs)
      : recording_(recording),
        inputs_(inputs),
        values_(recording.trace.graph.size()),
        variables_(recording.variables.size()),
        logs_(program.log_columns.begin(), program.log_columns.end()) {
    const auto& graph = recording.trace.graph;
    calls_.resize(graph.size());
    for (const Id id : graph.needed_by(recording.trace.outputs)) {
      const auto& instruction = graph[id];
      values_[id] = graph.constant_value(id).value_or(0);
      if (instruction.op == Op::Input && instruction.source != Source::Local)
        arguments_.push_back(id);
      if (!is_elementwise(instruction.op)) continue;
      calls_[id].function = operation(instruction.op).value;
      if (is_look_up(instruction.op)) calls_[id].look_up = &instruction;
      std::ranges::copy(instruction.arguments, calls_[id].arguments.begin());
    }
  }

  void run_row(int64_t row) {
    for (const Id id : arguments_) {
      const auto& input = recording_.trace.graph[id];
      const auto& rows = input.source == Source::Fitted ? inputs_.fitted : inputs_.fixed;
      values_[id] = rows.const_data_ptr<double>()[row * rows.size(1) + input.index];
    }
    run(recording_.statements);
    for (auto& log : logs_) log.finish_row();
  }

  std::vector<Log> take_logs() {
    std::vector<Log> logs;
    for (auto& log : logs_) logs.push_back(LogBuilder::join({std::move(log)}));
    return logs;
  }

 private:
  struct Call {
    double (*function)(double, double, double) = nullptr;
    const Instruction* look_up = nullptr;
    std::array<Id, 3> arguments{};
  };

  /// Gives false if the row leaves the loop whose body this is.
  bool run(const std::vector<Statement>& block) {
    return std::ranges::all_of(block, [&](const Statement& statement) {
      if (statement.kind == Statement::Kind::LeaveUnless) return values_[statement.values[0]] != 0;
      run(statement);
      return true;
    });
  }

  void run(const Statement& statement) {
    using Kind = Statement::Kind;
    const auto& [kind, target, values, results, body, graph_size] = statement;
    if (kind == Kind::Compute) {
      for (const Id id : values) {
        const auto& [function, look_up, x] = calls_[id];
        if (look_up != nullptr) values_[id] = look_up_number(*look_up, values_[x[0]]);
        if (function != nullptr)
          values_[id] = function(values_[x[0]], values_[x[1]], values_[x[2]]);
      }
    } else if (kind == Kind::Read) {
      values_[results[0]] = variables_[target];
    } else if (kind == Kind::Write) {
      variables_[target] = values_[values[0]];
    } else if (kind == Kind::LookUp) {
      const auto* entry = inputs_.tables[target].const_data_ptr<double>() +
                          static_cast<size_t>(values_[values[0]]) * results.size();
      for (const Id result : results) values_[result] = *entry++;
    } else if (kind == Kind::Append) {
      for (const Id id : values) logs_[target].append({&values_[id], 1});
    } else if (kind == Kind::Loop) {
      while (run(body)) {
      }
    } else if (values_[values[0]] != 0) {
      run(body);
    }
  }

  const Recording& recording_;
  const ProgramInputs& inputs_;
  std::vector<double> values_;
  std::vector<double> variables_;
  std::vector<LogBuilder> logs_;
  std::vector<Call> calls_;
  std::vector<Id> arguments_;
};

}  // namespace

Runner interpreting_runner(const Program& program, std::shared_ptr<const Recording> recording) {
  return [program, recording = std::move(recording)](const ProgramInputs& inputs) {
    Interpreter interpreter(program, *recording, inputs);
    for (int64_t row = 0; row < inputs.fixed.size(0); ++row) interpreter.run_row(row);
    return interpreter.take_logs();
  };
}

}  // namespace odeon::compile
