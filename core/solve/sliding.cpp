#include "odeon/core/solve/sliding.h"

#include "odeon/core/compile/differentiate.h"
#include "odeon/core/compile/graph_function.h"
#include "odeon/core/solve/resolution.h"

namespace odeon {
namespace {

/// For one threshold: sum_i coefficients[i] * share[i] = right, where share[i] is how much of the
/// upper side of threshold i is in the mix. Coefficients that are always zero are left out.
struct Balance {
  std::map<size_t, compile::Expr> coefficients;
  compile::Expr right;
};

compile::Expr or_one(compile::Expr divisor) {
  return select(equal(divisor, divisor.like(0)), divisor.like(1), divisor);
}

/// Gauss-Jordan elimination. Sliding needs positive pivots, so there is no pivoting.
std::map<size_t, compile::Expr> solve_balances(std::map<size_t, Balance> balances) {
  for (auto& [i, own] : balances) {
    const auto pivot = or_one(own.coefficients.extract(i).mapped());
    for (auto& [j, coefficient] : own.coefficients) coefficient = coefficient / pivot;
    own.right = own.right / pivot;
    for (auto& [k, other] : balances) {
      const auto factor = other.coefficients.extract(i);
      if (factor.empty()) continue;
      for (const auto& [j, coefficient] : own.coefficients) {
        auto& entry = other.coefficients.try_emplace(j, pivot.like(0)).first->second;
        entry = entry - factor.mapped() * coefficient;
      }
      other.right = other.right - factor.mapped() * own.right;
    }
  }
  std::map<size_t, compile::Expr> shares;
  for (const auto& [i, own] : balances) shares[i] = own.right;
  return shares;
}

/// How each value changes when one threshold goes over to its upper side.
std::vector<compile::Id> jumps_across(compile::Graph& graph, const SwitchedField& field,
                                      size_t threshold) {
  using compile::Id;
  auto jumps = compile::rewrite(graph, graph, field.values, [&](Id id, const std::vector<Id>&) {
    return id == field.sides[threshold] ? std::optional(graph.constant(1)) : std::nullopt;
  });
  for (size_t j = 0; j < jumps.size(); ++j) {
    jumps[j] = jumps[j] == field.values[j]
                   ? graph.constant(0)
                   : graph.apply(compile::Op::Sub, {jumps[j], field.values[j]});
  }
  return jumps;
}

/// A mix that cancels up to rounding is zero, so that what sticks is at rest exactly. Its
/// derivatives stay.
compile::Expr without_residue(compile::Expr mix, compile::Expr part) {
  using compile::Op;
  const auto is_residue = less(apply(Op::Abs, mix), 8 * kRounding * apply(Op::Abs, part));
  return mix - select(is_residue, apply(Op::Detach, mix), mix.like(0));
}

}  // namespace

SlidingField slide(compile::Graph& graph, const SwitchedField& field) {
  using compile::Expr;
  using compile::Id;
  const auto guard_rates = [&](const std::vector<Id>& rates, std::map<Id, Id> directions) {
    for (size_t j = 0; j < field.states.size(); ++j) directions[field.states[j]] = rates[j];
    return compile::tangents(graph, field.guards, directions);
  };
  const auto count = field.guards.size();
  const Expr zero{&graph, graph.constant(0)};
  const auto if_sliding = [&](size_t threshold, Expr value) {
    return select({&graph, field.is_sliding[threshold]}, value, zero);
  };

  const auto drifts = guard_rates(field.values, field.drifts);
  std::map<size_t, std::vector<Id>> jumps;
  std::map<size_t, std::vector<Id>> effects;
  std::map<size_t, Balance> balances;
  for (size_t i = 0; i < count; ++i) {
    auto jump = jumps_across(graph, field, i);
    auto effect = guard_rates(jump, {});
    if (effect[i] == zero.id) continue;
    jumps[i] = std::move(jump);
    effects[i] = std::move(effect);
    balances[i].right = if_sliding(i, {&graph, drifts[i]});
  }
  for (auto& [k, balance] : balances) {
    for (const auto& [i, effect] : effects) {
      if (effect[k] != zero.id)
        balance.coefficients[i] = if_sliding(k, if_sliding(i, -Expr{&graph, effect[k]}));
    }
  }

  SlidingField sliding{field.values, std::vector(count, zero.id), std::vector(count, zero.id),
                       std::vector<bool>(count)};
  for (const auto& [i, share] : solve_balances(balances)) {
    const auto gain = balances.at(i).coefficients.at(i);
    const auto from_below = share * or_one(gain);
    sliding.from_below[i] = from_below.id;
    sliding.from_above[i] = (gain - from_below).id;
    sliding.can_slide[i] = true;
    for (size_t j = 0; j < sliding.values.size(); ++j) {
      if (jumps[i][j] == zero.id) continue;
      const auto added = if_sliding(i, share * Expr{&graph, jumps[i][j]});
      sliding.values[j] = (Expr{&graph, sliding.values[j]} + added).id;
    }
  }
  for (size_t j = 0; j < sliding.values.size(); ++j) {
    if (sliding.values[j] != field.values[j])
      sliding.values[j] =
          without_residue({&graph, sliding.values[j]}, {&graph, field.values[j]}).id;
  }
  return sliding;
}

}  // namespace odeon
