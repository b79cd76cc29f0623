#include "odeon/core/solve/time_formulas.h"

#include <algorithm>
#include <set>

#include "odeon/core/compile/differentiate.h"
#include "odeon/core/solve/intervals.h"

namespace odeon {
namespace {

using compile::Expr;
using compile::Graph;
using compile::Id;
using compile::Op;
using compile::Source;

/// Further from zero than this, exp, tanh and their kin are flat or far outside any feature.
constexpr double kWidestArgument = 40;

struct Level {
  Id level;
  Id marker;  ///< A smooth function that passes a constant where the level changes.
};

/// Builds the functions of one group of formulas.
class TimeAnalysis {
 public:
  explicit TimeAnalysis(const std::shared_ptr<Graph>& graph)
      : shared_graph_(graph),
        graph_(*graph),
        time_(graph_.input(Source::Signal, 0)),
        until_(graph_.input(Source::Signal, 1)) {}

  bool moves(Id id) const { return (graph_.sources(id) & compile::mask(Source::Signal)) != 0; }

  std::optional<Level> level_of(Id id) const {
    const auto op = graph_[id].op;
    if (!moves(id) || op == Op::Input) return std::nullopt;
    const Expr a{&graph_, graph_[id].arguments.front()};
    const Expr b{&graph_, graph_[id].arguments.back()};
    if (op == Op::Less || op == Op::LessEqual) return Level{id, (a - b).id};
    if (op == Op::Floor || op == Op::Sign || op == Op::Locate) return Level{id, a.id};
    if (op == Op::Mod) return Level{apply(Op::Floor, a / b).id, (a / b).id};
    if (op == Op::Min || op == Op::Max) return Level{less(a, b).id, (a - b).id};
    if (op == Op::Abs) return Level{less(a, a.like(0)).id, a.id};
    return std::nullopt;
  }

  /// Sums and products of a few functions are never much quicker than those functions are.
  bool makes_detail(Id id) const {
    static const std::set ops{Op::Sin,  Op::Cos,  Op::Tan,     Op::Exp, Op::Expm1, Op::Sinh,
                              Op::Cosh, Op::Tanh, Op::Sigmoid, Op::Erf, Op::Atan,  Op::Pow};
    const auto op = graph_[id].op;
    return op == Op::Div ? moves(graph_[id].arguments[1]) : moves(id) && ops.contains(op);
  }

  TimeFormulas formulas(const std::vector<Id>& roots, int64_t fitted_columns) const {
    std::vector<Level> levels;
    std::vector<Id> level_ids;
    std::map<Source, std::vector<int64_t>> columns;
    for (const Id id : graph_.needed_by(roots)) {
      if (const auto level = level_of(id)) level_ids.push_back(levels.emplace_back(*level).level);
      if (graph_[id].op == Op::Input) columns[graph_[id].source].push_back(graph_[id].index);
    }
    const auto bounds = enclose(graph_, level_ids, time_, until_);
    auto may_switch = constant(0);
    for (const Id level : level_ids)
      may_switch = may_switch + (1 - equal(bounds.at(level).low, bounds.at(level).high));
    auto has_detail = constant(0);
    for (const Id id : roots) {
      if (makes_detail(id)) has_detail = has_detail + detail_of(id);
    }
    const auto function = [&](std::vector<Id> outputs) {
      return compile::GraphFunction(shared_graph_, std::move(outputs), {});
    };
    return {function(level_ids),       function({may_switch.id}),
            function({has_detail.id}), function(shifts(levels, fitted_columns)),
            std::ssize(levels),        columns[Source::Fixed],
            columns[Source::Fitted]};
  }

 private:
  Expr constant(double value) const { return {&graph_, graph_.constant(value)}; }
  Enclosure bounds_of(Id id) const { return enclose(graph_, {&id, 1}, time_, until_).at(id); }

  Expr at_end(Id value) const {
    const auto later = [&](Id id, const std::vector<Id>&) {
      return id == time_ ? std::optional(until_) : std::nullopt;
    };
    return {&graph_, compile::rewrite(graph_, graph_, {&value, 1}, later)[0]};
  }

  /// A wave's argument may move by a radian. That of exp, tanh and their kin may move by one near
  /// zero, where they have their shape, and by more further out. A quotient or a power may not
  /// reach twice its size at both ends.
  Expr detail_of(Id id) const {
    const auto& [op, x] = std::tie(graph_[id].op, graph_[id].arguments);
    const auto size_at = [&](Expr value) { return apply(Op::Abs, value); };
    if (op == Op::Div) {
      const auto at_ends = apply(Op::Min, size_at({&graph_, x[1]}), size_at(at_end(x[1])));
      return less(2 * bounds_of(x[1]).magnitude().low, at_ends);
    }
    if (op == Op::Pow && !moves(x[1])) {
      const auto at_ends = apply(Op::Max, size_at({&graph_, id}), size_at(at_end(id)));
      return less(2 * at_ends, bounds_of(id).magnitude().high);
    }
    const auto argument = bounds_of(
        op == Op::Pow ? (Expr{&graph_, x[1]} * apply(Op::Log, Expr{&graph_, x[0]})).id : x[0]);
    if (op == Op::Sin || op == Op::Cos || op == Op::Tan)
      return less(constant(1), argument.high - argument.low);
    const auto width = apply(Op::Min, argument.high, constant(kWidestArgument)) -
                       apply(Op::Max, argument.low, constant(-kWidestArgument));
    return less(1 + 0.5 * argument.magnitude().low, width);
  }

  std::vector<Id> shifts(const std::vector<Level>& levels, int64_t fitted_columns) const {
    std::vector<Id> found(fitted_columns, constant(0).id);
    for (const auto& [level, marker] : levels) {
      if ((graph_.sources(marker) & compile::mask(Source::Fitted)) == 0) continue;
      const auto slope = [&](Id along) {
        return Expr{&graph_, compile::tangents(graph_, {&marker, 1}, {{along, constant(1).id}})[0]};
      };
      const auto pace = slope(time_);
      const auto stays = equal(Expr{&graph_, level}, at_end(level)) + equal(pace, constant(0));
      for (int64_t i = 0; auto& shift : found)
        shift =
            select(stays, {&graph_, shift}, -slope(graph_.input(Source::Fitted, i++)) / pace).id;
    }
    return found;
  }

  std::shared_ptr<Graph> shared_graph_;
  Graph& graph_;
  Id time_;
  Id until_;
};

/// The instructions that the rates and guards need, and that read only time and constants.
std::set<Id> functions_of_time(const Graph& graph, std::span<const Id> results) {
  std::set<Id> found;
  for (const Id id : graph.needed_by(results)) {
    const auto& instruction = graph[id];
    const auto source = instruction.source;
    const bool qualifies =
        instruction.op == Op::Input
            ? source == Source::Fixed || source == Source::Fitted ||
                  (source == Source::Signal && instruction.index == 0)
            : (instruction.op == Op::Constant || compile::is_elementwise(instruction.op)) &&
                  std::ranges::all_of(instruction.arguments,
                                      [&](Id x) { return found.contains(x); });
    if (qualifies) found.insert(id);
  }
  return found;
}

}  // namespace

std::vector<TimeFormulas> find_time_formulas(const Dynamics& dynamics) {
  auto results = dynamics.trace().outputs;
  if (results.empty()) return {};
  const auto graph = std::make_shared<Graph>(dynamics.trace().graph);
  const auto conditions = dynamics.traced().conditions;
  results.resize(conditions.end());
  // An event's condition may dip below zero for as short a time as any comparison holds.
  for (auto& condition : std::span(results).last(conditions.size))
    condition = graph->apply(Op::Less, {condition, graph->constant(0)});

  const TimeAnalysis analysis(graph);
  std::map<bool, std::vector<Id>> groups;
  for (const Id id : functions_of_time(*graph, results)) {
    if (analysis.level_of(id) || analysis.makes_detail(id))
      groups[graph->sources(id) != compile::mask(Source::Signal)].push_back(id);
  }
  std::vector<TimeFormulas> all;
  for (const auto& [reads_constants, roots] : groups)
    all.push_back(analysis.formulas(roots, dynamics.ode().fitted));
  return all;
}

}  // namespace odeon
