#include "odeon/models/export/c/function_writer.h"

#include <algorithm>
#include <numeric>

#include "odeon/core/compile/recording.h"
#include "odeon/models/export/c/value_writer.h"

namespace odeon::c_export {
namespace {

using compile::Id;
using compile::Statement;

/// Writes statements, and releases each value after the last one that reads it.
class BlockWriter {
 public:
  BlockWriter(const compile::Graph& graph, ValueWriter& values,
              const std::vector<int64_t>& variables = {}, std::string_view append = {})
      : graph_(graph), values_(values), append_(append), offsets_(variables.size() + 1) {
    std::partial_sum(variables.begin(), variables.end(), offsets_.begin() + 1);
  }

  int64_t variable_size() const { return offsets_.back(); }

  /// The values in `kept` outlast the block.
  void write_block(const std::vector<Statement>& block, std::span<const Id> kept = {}) {
    std::vector<Statement> singles;
    for (const auto& statement : block) {
      if (statement.kind != Kind::Compute) {
        singles.push_back(statement);
        continue;
      }
      for (const Id id : statement.values)
        singles.push_back({.kind = Kind::Compute, .values = {id}, .results = {id}});
    }
    std::map<Id, size_t> last_readers;
    for (size_t i = 0; i < singles.size(); ++i) note_reads(singles[i], i, last_readers);
    for (const Id id : kept) last_readers[id] = singles.size();
    std::vector<std::vector<Id>> released(singles.size() + 1);
    for (size_t i = 0; i < singles.size(); ++i) {
      write(singles[i], last_readers);
      for (const Id id : singles[i].results) {
        if (last_readers.contains(id)) released[last_readers.at(id)].push_back(id);
      }
      for (const Id id : released[i]) values_.release(id);
    }
  }

  /// Side by side.
  void store_all(std::span<const Id> ids, std::string_view array) {
    for (int64_t first = 0; const Id id : ids) {
      values_.store(id, array, first, graph_[id].width);
      first += graph_[id].width;
    }
  }

 private:
  using Kind = Statement::Kind;

  void note_reads(const Statement& statement, size_t reader, std::map<Id, size_t>& readers) const {
    for (const Id id : statement.values) {
      if (statement.kind != Kind::Compute) {
        readers[id] = reader;
      } else {
        for (const Id argument : graph_[id].arguments) readers[argument] = reader;
      }
    }
    for (const auto& inner : statement.body) note_reads(inner, reader, readers);
  }

  void write(const Statement& statement, const std::map<Id, size_t>& readers) {
    const auto& [kind, target, values, results, body, graph_size] = statement;
    if (kind == Kind::Compute) {
      values_.compute(values[0]);
    } else if (kind == Kind::Read) {
      values_.load(results[0], "variables", offsets_[target]);
    } else if (kind == Kind::Write) {
      values_.store(values[0], "variables", offsets_[target],
                    offsets_[target + 1] - offsets_[target]);
    } else if (kind == Kind::LookUp) {
      values_.line("look_up(call, {}, {}, entry);", target, values_.name(values[0]));
      for (int64_t column = 0; const Id id : results) {
        if (readers.contains(id)) values_.load(id, "entry", column);
        column += graph_[id].width;
      }
    } else if (kind == Kind::Append) {
      store_all(values, "entry");
      values_.line("{}(call, {}, entry);", append_, target);
    } else if (kind == Kind::LeaveUnless) {
      values_.line("if ({} == 0) break;", values_.name(values[0]));
    } else {
      kind == Kind::When ? values_.line("if ({} != 0) {{", values_.name(values[0]))
                         : values_.line("for (;;) {{");
      values_.indent();
      write_block(body);
      values_.outdent();
      values_.line("}}");
    }
  }

  const compile::Graph& graph_;
  ValueWriter& values_;
  std::string_view append_;
  std::vector<int64_t> offsets_;  ///< Of each variable, and of their end.
};

int64_t widest_entry(const Program& program) {
  int64_t widest = 1;
  for (const auto* widths : {&program.table_columns, &program.log_columns}) {
    for (const auto width : *widths) widest = std::max(widest, width);
  }
  return widest;
}

}  // namespace

void FunctionWriter::write(std::string_view name, const Step& step) {
  const auto [graph, outputs] = compile::trace(step);
  ValueWriter values(graph, data_);
  BlockWriter blocks(graph, values);
  blocks.write_block({{.kind = Statement::Kind::Compute, .values = graph.needed_by(outputs)}},
                     outputs);
  blocks.store_all(outputs, "result");
  text_ += fmt::format("\nSTEP({}) {{\n  STEP_ARGUMENTS;\n{}}}\n", name, values.text());
  work_size_ = std::max(work_size_, values.work_size());
}

void FunctionWriter::write(std::string_view name, const Program& program, Variables variables,
                           std::string_view append) {
  const auto recording = compile::record(program);
  ValueWriter values(recording.trace.graph, data_);
  BlockWriter blocks(recording.trace.graph, values, recording.variables, append);
  values.line("double entry[{}];", widest_entry(program));
  if (variables == Variables::Kept) {
    values.line("double *const variables = memory;");
    memory_size_ = std::max(memory_size_, blocks.variable_size());
  } else {
    values.line("double variables[{}];", blocks.variable_size());
  }
  blocks.write_block(recording.statements);
  // Such a program runs inside another function, or another inside it.
  TORCH_INTERNAL_ASSERT(variables == Variables::Kept || values.work_size() == 0);
  text_ += fmt::format("\nPROGRAM({}) {{\n  PROGRAM_ARGUMENTS;\n{}}}\n", name, values.text());
  work_size_ = std::max(work_size_, values.work_size());
}

}  // namespace odeon::c_export
