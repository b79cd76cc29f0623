#include "odeon/core/solve/thresholds.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <ranges>

#include "odeon/core/compile/graph_function.h"

namespace odeon {
namespace {

using compile::Expr;
using compile::Graph;
using compile::Id;
using compile::Op;

bool is_comparison(Op op) { return op == Op::Less || op == Op::LessEqual; }

bool can_jump(Op op) {
  return is_comparison(op) || op == Op::Sign || op == Op::Floor || op == Op::Mod;
}

/// Whether both branches of a Select agree where its comparison turns. They are compared at random
/// values of all but plain arithmetic, so that agreement is no accident of the place.
bool only_bends(const Graph& graph, Id choice, Id comparison) {
  const auto& sides = graph[comparison].arguments;
  const Id moved = graph.constant_value(sides[0])   ? sides[1]
                   : graph.constant_value(sides[1]) ? sides[0]
                                                    : std::max(sides[0], sides[1]);
  const Id other = moved == sides[0] ? sides[1] : sides[0];
  const auto& branches = graph[choice].arguments;
  const auto order = graph.needed_by(std::array{other, branches[1], branches[2]});
  std::mt19937 generator(0);
  std::map<Id, double> values;
  std::map<Id, bool> follows;
  if (const auto number = graph.constant_value(other)) values[other] = *number;
  for (const Id id : order) {
    const auto& [op, x] = std::tie(graph[id].op, graph[id].arguments);
    follows[id] = id == moved || std::ranges::any_of(x, [&](Id each) { return follows[each]; });
    const bool is_arithmetic =
        op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Div || op == Op::Neg;
    const bool is_smooth = compile::is_elementwise(op) && !can_jump(op) && op != Op::Equal &&
                           op != Op::Select && op != Op::Min && op != Op::Max && !is_look_up(op);
    if (id == moved) {
      values[id] = values[other];
    } else if (is_arithmetic || (is_smooth && follows[id])) {
      values[id] = compile::operation(op).value(values[x.front()], values[x.back()], 0);
    } else {
      values[id] =
          graph.constant_value(id).value_or(std::uniform_real_distribution(1.0, 2.0)(generator));
    }
  }
  // Torch's softplus changes its formula where the two differ by a tenth of this.
  return std::abs(values[branches[1]] - values[branches[2]]) <=
         1e-9 * std::abs(values[branches[1]]);
}

}  // namespace

std::map<Id, double> linear_form(const Graph& graph, Id value) {
  std::map<Id, double> open{{value, 1}};
  std::map<Id, double> terms;
  while (!open.empty()) {
    const auto [id, weight] = *open.rbegin();
    open.erase(id);
    const auto& [op, x] = std::tie(graph[id].op, graph[id].arguments);
    const auto first = x.empty() ? std::nullopt : graph.constant_value(x.front());
    const auto last = x.empty() ? std::nullopt : graph.constant_value(x.back());
    if (const auto number = graph.constant_value(id)) {
      terms[-1] += weight * *number;
    } else if (op == Op::Add || op == Op::Sub) {
      open[x[0]] += weight;
      open[x[1]] += op == Op::Add ? weight : -weight;
    } else if (op == Op::Neg) {
      open[x[0]] -= weight;
    } else if (op == Op::Mul && first) {
      open[x[1]] += weight * *first;
    } else if ((op == Op::Mul || op == Op::Div) && last) {
      open[x[0]] += op == Op::Mul ? weight * *last : weight / *last;
    } else {
      terms[id] += weight;
    }
  }
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  return terms;
}

std::vector<Id> find_table_pieces(Graph& graph, std::span<const Id> results, std::set<Id> moving) {
  constexpr double kMostPieces = 2000;
  std::vector<Id> pieces;
  for (const Id id : graph.needed_by(results)) {
    if (std::ranges::none_of(graph[id].arguments, [&](Id x) { return moving.contains(x); }))
      continue;
    moving.insert(id);
    if (graph[id].op != Op::Locate || graph[id].width > 1) continue;
    const auto knots = static_cast<double>(graph[id].array.values.size());
    pieces.push_back((std::min(1.0, kMostPieces / knots) * Expr{&graph, id}).id);
  }
  return pieces;
}

std::vector<Id> find_bends(Graph& graph, std::span<const Id> results, std::set<Id> moving) {
  std::set<Id> bends;
  for (const Id id : graph.needed_by(results)) {
    const auto& [op, x] = std::tie(graph[id].op, graph[id].arguments);
    if (std::ranges::none_of(x, [&](Id argument) { return moving.contains(argument); })) continue;
    moving.insert(id);
    if (graph[id].width > 1) continue;
    if (op == Op::Abs) bends.insert(x[0]);
    if (op == Op::Min || op == Op::Max || is_comparison(op)) bends.insert(graph.apply(Op::Sub, x));
  }
  return {bends.begin(), bends.end()};
}

Thresholds::Thresholds(Graph& graph, std::span<const Id> results,
                       const std::function<bool(Id)>& is_watched)
    : graph_(graph) {
  const auto order = graph.needed_by(results);
  const auto is_jump = [&](Id id) {
    return can_jump(graph[id].op) && graph[id].width == 1 && is_watched(id);
  };
  std::vector<bool> is_felt(graph.size());
  for (const Id result : results) is_felt[result] = true;
  for (const Id id : std::views::reverse(order)) {
    if (!is_felt[id]) continue;
    auto arguments = graph[id].arguments;
    if (graph[id].op == Op::Select && is_comparison(graph[arguments[0]].op) &&
        is_jump(arguments[0]) && only_bends(graph, id, arguments[0])) {
      const auto& sides = graph[bends_[id] = arguments[0]].arguments;
      arguments = {sides[0], sides[1], arguments[1], arguments[2]};
    }
    for (const Id argument : arguments) is_felt[argument] = true;
  }
  for (const Id id : order) {
    if (is_felt[id] && is_jump(id)) add(id);
  }
  for (const Id id : order) {
    if (is_felt[id] && graph[id].op == Op::Equal && graph[id].width == 1) add_equality(id);
  }
}

std::pair<Thresholds::Surface, double> Thresholds::surface_of(Id guard, bool is_stairs) const {
  auto form = linear_form(graph_, guard);
  const double scale = is_stairs || form.empty() ? 1 : form.rbegin()->second;
  for (auto& [term, weight] : form) weight /= scale;
  return {{is_stairs, std::move(form)}, std::copysign(1.0, scale)};
}

/// An equality makes no threshold, since a state that only passes through it feels nothing.
void Thresholds::add_equality(Id id) {
  const Id difference = graph_.apply(Op::Sub, graph_[id].arguments);
  const auto surface = surfaces_.find(surface_of(difference, false).first);
  if (surface == surfaces_.end()) return;
  uses_[id] = surface->second;
  thresholds_[surface->second.threshold].has_own_value = true;
}

void Thresholds::add(Id id) {
  const auto op = graph_[id].op;
  const Expr a{&graph_, graph_[id].arguments.front()};
  const Expr b{&graph_, graph_[id].arguments.back()};
  const bool is_stairs = op == Op::Floor || op == Op::Mod;
  const Id guard = is_comparison(op) ? (a - b).id : (op == Op::Mod ? (a / b).id : a.id);
  const auto [form, sign] = surface_of(guard, is_stairs);
  const auto [surface, is_new] = surfaces_.try_emplace(form, Use{thresholds_.size(), sign});
  if (is_new) thresholds_.push_back({guard, is_stairs});
  uses_[id] = {surface->second.threshold, sign * surface->second.orientation};
}

Id Thresholds::frozen_jump(Id id, const std::vector<Id>& rewritten, const Frozen& frozen) const {
  const auto& [threshold, orientation] = uses_.at(id);
  const auto op = graph_[id].op;
  const auto side = orientation * Expr{&graph_, frozen.sides[threshold]};
  if (op == Op::Sign) return side.id;
  if (is_comparison(op) || op == Op::Equal) return apply(op, side, side.like(0)).id;
  const auto whole = Expr{&graph_, frozen.levels[threshold]} - less(side, side.like(0));
  if (op == Op::Floor) return whole.id;
  const auto& x = graph_[id].arguments;
  return (Expr{&graph_, rewritten[x[0]]} - Expr{&graph_, rewritten[x[1]]} * whole).id;
}

std::vector<Id> Thresholds::freeze(std::span<const Id> results, const Frozen& frozen) const {
  const auto rule = [&](Id id, const std::vector<Id>& rewritten) -> std::optional<Id> {
    const auto& [op, x] = std::tie(graph_[id].op, graph_[id].arguments);
    const auto now = [&](Id old) { return Expr{&graph_, rewritten[old]}; };
    if (uses_.contains(id)) return frozen_jump(id, rewritten, frozen);
    if (const auto bend = bends_.find(id); bend != bends_.end()) {
      const auto& comparison = graph_[bend->second];
      const auto holds =
          apply(comparison.op, now(comparison.arguments[0]), now(comparison.arguments[1]));
      return select(holds, now(x[1]), now(x[2])).id;
    }
    if (!frozen.is_past || graph_[id].width > 1 || (op != Op::Sqrt && op != Op::Pow))
      return std::nullopt;
    const auto base = now(x[0]);
    auto is_undefined = Expr{&graph_, *frozen.is_past} * less(base, base.like(0));
    if (op == Op::Pow) is_undefined = is_undefined * less(apply(Op::Floor, now(x[1])), now(x[1]));
    const auto defined = select(is_undefined, base.like(0), base);
    return (op == Op::Sqrt ? apply(op, defined) : apply(op, defined, now(x[1]))).id;
  };
  return compile::rewrite(graph_, graph_, results, rule);
}

}  // namespace odeon
