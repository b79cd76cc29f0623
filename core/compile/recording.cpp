#include "odeon/core/compile/recording.h"

#include <algorithm>
#include <ranges>

#include "odeon/core/compile/tracer.h"

namespace odeon::compile {
namespace {

using Kind = Statement::Kind;

class Recorder final : public Control {
 public:
  Recorder(const Program& program, Tracer& tracer, Recording& recording)
      : program_(program),
        tracer_(tracer),
        graph_(tracer.graph()),
        recording_(recording),
        block_(&recording.statements) {}

  void when(const Tensor& condition, const Body& body) override {
    const Id truth = ids(condition)[0];
    if (const auto known = graph_.constant_value(truth)) {
      if (*known != 0) body();
      return;
    }
    nest({.kind = Kind::When, .values = {truth}}, body);
  }

  void repeat(const Condition& condition, const Body& body) override {
    known_.clear();
    nest({.kind = Kind::Loop}, [&] {
      const auto truth = ids(condition());
      block_->push_back({.kind = Kind::LeaveUnless, .values = truth});
      body();
    });
  }

  Tensor look_up(size_t table, const Tensor& row) override {
    std::vector<Id> results;
    for (const auto width : widths_for(program_.table_columns.at(table)))
      results.push_back(new_local(width));
    block_->push_back({Kind::LookUp, table, ids(row), results});
    return tensor_of(results);
  }

  void append(size_t log, const Tensor& values) override {
    TORCH_INTERNAL_ASSERT(values.size(1) == program_.log_columns.at(log));
    block_->push_back({Kind::Append, log, ids(values)});
  }

 protected:
  size_t declare(int64_t columns) override {
    auto& cell = cells_.emplace_back(columns);
    for (const auto width : widths_for(columns)) {
      cell.variables.push_back(recording_.variables.size());
      recording_.variables.push_back(width);
    }
    return cells_.size() - 1;
  }

  Tensor read(size_t cell) override {
    std::vector<Id> values;
    for (const auto variable : cells_[cell].variables) {
      if (!known_.contains(variable)) {
        known_[variable] = new_local(recording_.variables[variable]);
        block_->push_back({Kind::Read, variable, {}, {known_[variable]}});
      }
      values.push_back(known_[variable]);
    }
    return tensor_of(values);
  }

  void write(size_t cell, const Tensor& value) override {
    const auto& [columns, variables] = cells_[cell];
    for (const auto [variable, id] : std::views::zip(variables, ids(value.expand({1, columns})))) {
      if (!known_.contains(variable) || known_[variable] != id)
        block_->push_back({Kind::Write, variable, {id}});
      known_[variable] = id;
    }
  }

 private:
  struct CellVariables {
    int64_t columns;
    std::vector<size_t> variables;
  };

  bool is_one_vector(int64_t columns) const { return graph_.form() == Form::Arrays && columns > 0; }
  std::vector<int64_t> widths_for(int64_t columns) const {
    return is_one_vector(columns) ? std::vector{columns} : std::vector<int64_t>(columns, 1);
  }
  std::vector<Id> ids(const Tensor& values) {
    return is_one_vector(values.numel()) ? std::vector{tracer_.vector(values)}
                                         : id_list(tracer_.ids(values));
  }
  Id new_local(int64_t width) { return graph_.input(Source::Local, locals_++, width); }
  Tensor tensor_of(const std::vector<Id>& values) {
    if (is_one_vector(std::ssize(values)))
      return tracer_.stand_in_for(values[0], {1, graph_[values[0]].width});
    return tracer_.symbolic(to_indices({values.begin(), values.end()}).unsqueeze(0), at::kDouble);
  }

  void nest(Statement statement, const Body& body) {
    statement.graph_size = graph_.size();
    auto* outer = std::exchange(block_, &statement.body);
    body();
    block_ = outer;
    block_->push_back(std::move(statement));
    known_.clear();
  }

  const Program& program_;
  Tracer& tracer_;
  Graph& graph_;
  Recording& recording_;
  std::vector<Statement>* block_;
  std::vector<CellVariables> cells_;
  std::map<size_t, Id> known_;  ///< What variables hold, since the last branch or loop.
  int64_t locals_ = 0;
};

void collect_values(const Statement& statement, std::vector<Id>& values) {
  values.insert(values.end(), statement.values.begin(), statement.values.end());
  for (const auto& inner : statement.body) collect_values(inner, values);
}

/// Computes each instruction just before its first use, and drops the reads that nothing needs.
std::vector<Statement> with_computations(const Graph& graph, std::vector<Statement> block,
                                         const std::vector<Id>& used, std::vector<bool> computed) {
  std::vector<Statement> placed;
  for (auto& statement : block) {
    if (statement.kind == Kind::Read && !std::ranges::binary_search(used, statement.results[0]))
      continue;
    std::vector<Id> wanted;
    collect_values(statement, wanted);
    std::erase_if(wanted, [&](Id id) { return computed[id]; });
    std::vector<Id> order;
    for (const Id id : wanted.empty() ? wanted : graph.needed_by(wanted)) {
      const bool is_inside = !statement.body.empty() && id >= statement.graph_size;
      const bool is_local = graph[id].op == Op::Input && graph[id].source == Source::Local;
      if (computed[id] || is_inside || is_local) continue;
      computed[id] = true;
      order.push_back(id);
    }
    if (!order.empty()) placed.push_back({.kind = Kind::Compute, .values = std::move(order)});
    for (const Id result : statement.results) computed[result] = true;
    if (!statement.body.empty())
      statement.body = with_computations(graph, std::move(statement.body), used, computed);
    placed.push_back(std::move(statement));
  }
  return placed;
}

}  // namespace

Recording record(const Program& program) {
  if (!program.obstacle.empty()) throw Unsupported(program.obstacle);
  Recording recording{{Graph(program.form)}};
  auto& [graph, outputs] = recording.trace;
  Tracer tracer(graph, program.signature());
  Recorder recorder(program, tracer, recording);
  const auto arguments = tracer.arguments(program.columns, 1);
  try {
    tracer.run([&] {
      program.function(recorder, arguments);
      return Tensor();
    });
  } catch (const c10::Error& error) {
    throw Unsupported(error.what_without_backtrace());
  }
  for (const auto& statement : recording.statements) collect_values(statement, outputs);
  std::ranges::sort(outputs);
  outputs.erase(std::ranges::unique(outputs).begin(), outputs.end());
  recording.statements =
      with_computations(graph, std::move(recording.statements), graph.needed_by(outputs),
                        std::vector<bool>(graph.size()));
  return recording;
}

}  // namespace odeon::compile
