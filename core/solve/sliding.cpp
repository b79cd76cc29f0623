#include "odeon/core/solve/sliding.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "odeon/core/compile/differentiate.h"
#include "odeon/core/compile/graph_function.h"
#include "odeon/core/solve/graph_queries.h"
#include "odeon/core/solve/resolution.h"

namespace odeon {
namespace {

using Values = std::vector<compile::Id>;
using Pair = std::pair<size_t, size_t>;
using Shares = std::map<size_t, compile::Expr>;

/// Newton's method needs these where sliding thresholds multiply each other.
constexpr int kNewtonRounds = 6;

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
Shares solve_balances(std::map<size_t, Balance> balances) {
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
  Shares shares;
  for (const auto& [i, own] : balances) shares[i] = own.right;
  return shares;
}

/// Values by their position. Those that are left out are zero.
using SparseValues = std::map<size_t, compile::Id>;

/// How each value changes when one threshold goes over to its upper side.
SparseValues jumps_across(compile::Graph& graph, const SparseValues& values, compile::Id side) {
  using compile::Id;
  const Values below(std::views::values(values).begin(), std::views::values(values).end());
  const auto above = compile::rewrite(graph, graph, below, [&](Id id, const Values&) {
    return id == side ? std::optional(graph.constant(1)) : std::nullopt;
  });
  SparseValues jumps;
  for (size_t i = 0; const auto& [position, value] : values) {
    const Id jump = above[i++];
    if (jump == value) continue;
    const Id difference = graph.apply(compile::Op::Sub, {jump, value});
    if (difference != graph.constant(0)) jumps[position] = difference;
  }
  return jumps;
}

/// Finds the results that read an instruction, at a cost that follows how few they are.
class Readers {
 public:
  Readers(const compile::Graph& graph, const Values& results) : users_(graph.size()) {
    for (const auto id : graph.needed_by(results)) {
      for (const auto argument : graph[id].arguments) users_[argument].push_back(id);
    }
    for (size_t i = 0; i < results.size(); ++i) positions_.emplace(results[i], i);
  }

  /// Their positions among the results.
  std::set<size_t> of(Values waiting) const {
    std::set<size_t> found;
    for (std::set<compile::Id> seen; !waiting.empty();) {
      const auto id = waiting.back();
      waiting.pop_back();
      if (!seen.insert(id).second) continue;
      for (auto [entry, end] = positions_.equal_range(id); entry != end; ++entry)
        found.insert(entry->second);
      waiting.insert(waiting.end(), users_[id].begin(), users_[id].end());
    }
    return found;
  }

 private:
  std::vector<Values> users_;
  std::multimap<compile::Id, size_t> positions_;
};

/// The pairs of thresholds whose jumps do not simply add, as in `(x < 1) * (y < 1)`.
std::set<Pair> interacting_pairs(const compile::Graph& graph, const SwitchedField& field) {
  using compile::Op;
  using Read = std::set<size_t>;
  std::set<Pair> pairs;
  const auto pair_up = [&](const Read& some, const Read& others) {
    for (const auto [i, j] : std::views::cartesian_product(some, others)) {
      if (i != j) pairs.insert(std::minmax(i, j));
    }
  };
  std::vector<Read> read(graph.size());
  for (size_t i = 0; i < field.sides.size(); ++i) read[field.sides[i]] = {i};
  for (const auto id : graph.needed_by(field.values)) {
    const auto& [op, x] = std::tie(graph[id].op, graph[id].arguments);
    for (const auto argument : x) read[id].insert(read[argument].begin(), read[argument].end());
    if (op == Op::Mul) {
      pair_up(read[x[0]], read[x[1]]);
    } else if (op == Op::Div || op == Op::Select) {
      pair_up(read[x[op == Op::Div ? 1 : 0]], read[id]);
    } else if (op != Op::Add && op != Op::Sub && op != Op::Neg) {
      pair_up(read[id], read[id]);
    }
  }
  return pairs;
}

/// A mix that cancels up to rounding is zero, so that what sticks is at rest exactly. Its
/// derivatives stay.
compile::Expr without_residue(compile::Expr mix, compile::Expr part) {
  using compile::Op;
  const auto is_residue = less(apply(Op::Abs, mix), 8 * kRounding * apply(Op::Abs, part));
  return mix - select(is_residue, apply(Op::Detach, mix), mix.like(0));
}

/// The field as a polynomial in the shares of the sliding thresholds: each adds its share of its
/// own jump, and each pair the product of their shares of what the two add beyond that.
class Mixture {
 public:
  Mixture(compile::Graph& graph, const SwitchedField& field)
      : graph_(graph),
        field_(field),
        zero_{&graph, graph.constant(0)},
        guard_readers_(graph, field.guards) {
    auto directions = field.drifts;
    for (const auto [state, rate] : std::views::zip(field.states, field.values))
      directions[state] = rate;
    drifts_ = compile::tangents(graph, field.guards, directions);
    const Readers value_readers(graph, field.values);
    for (size_t i = 0; i < field.guards.size(); ++i) {
      if (reads_algebraic(i)) continue;
      SparseValues affected;
      for (const auto k : value_readers.of({field.sides[i]})) affected[k] = field.values[k];
      auto term = term_of(jumps_across(graph, affected, field.sides[i]));
      if (term.effects.contains(i)) singles_[i] = std::move(term);
    }
    for (const auto& [i, j] : interacting_pairs(graph, field)) {
      if (singles_.contains(i) && singles_.contains(j))
        pairs_[{i, j}] = term_of(jumps_across(graph, singles_[i].jumps, field.sides[j]));
    }
  }

  SlidingField solve() const {
    Shares shares;
    for (const auto i : std::views::keys(singles_)) shares[i] = if_sliding(i, zero_.like(0.5));
    std::map<size_t, Balance> balances;
    for (int round = pairs_.empty() ? 1 : kNewtonRounds; round > 0; --round)
      shares = solve_balances(balances = linearised_about(shares));

    const auto count = field_.guards.size();
    SlidingField sliding{mixed(shares), Values(count, zero_.id), Values(count, zero_.id),
                         std::vector<bool>(count)};
    for (const auto& [i, share] : shares) {
      const auto gain = balances.at(i).coefficients.at(i);
      const auto from_below = share * or_one(gain);
      sliding.from_below[i] = from_below.id;
      sliding.from_above[i] = (gain - from_below).id;
      sliding.can_slide[i] = true;
    }
    return sliding;
  }

 private:
  struct Term {
    SparseValues jumps;
    SparseValues effects;  ///< On the rate of each guard.
  };

  bool reads_algebraic(size_t threshold) const {
    return std::ranges::any_of(states_read_by(graph_, {&field_.guards[threshold], 1}),
                               [&](int64_t state) { return field_.algebraic.contains(state); });
  }

  compile::Expr value(compile::Id id) const { return {&graph_, id}; }
  compile::Expr if_sliding(size_t threshold, compile::Expr what) const {
    return select(value(field_.is_sliding[threshold]), what, zero_);
  }
  compile::Expr if_sliding(Pair both, compile::Expr what) const {
    return if_sliding(both.first, both.first == both.second ? what : if_sliding(both.second, what));
  }

  Term term_of(SparseValues jumps) const {
    std::map<compile::Id, compile::Id> directions;
    Values moved;
    for (const auto& [position, jump] : jumps) {
      if (position < field_.states.size())
        directions[moved.emplace_back(field_.states[position])] = jump;
    }
    const auto readers = guard_readers_.of(moved);
    Values guards;
    for (const auto k : readers) guards.push_back(field_.guards[k]);
    Term term{std::move(jumps)};
    const auto effects = compile::tangents(graph_, guards, directions);
    for (const auto [k, effect] : std::views::zip(readers, effects)) {
      if (effect != zero_.id) term.effects[k] = effect;
    }
    return term;
  }

  std::map<size_t, Balance> linearised_about(const Shares& shares) const {
    std::map<size_t, Balance> balances;
    for (const auto k : std::views::keys(singles_))
      balances[k].right = if_sliding(k, value(drifts_[k]));
    const auto add_effect = [&](size_t k, size_t i, compile::Expr effect) {
      auto& sum = balances.at(k).coefficients.try_emplace(i, zero_).first->second;
      sum = sum + if_sliding({k, i}, -effect);
    };
    for (const auto& [i, term] : singles_) {
      for (const auto& [k, effect] : term.effects) {
        if (balances.contains(k)) add_effect(k, i, value(effect));
      }
    }
    for (const auto& [both, term] : pairs_) {
      const auto [i, j] = both;
      for (const auto& [k, whole] : term.effects) {
        if (!balances.contains(k)) continue;
        const auto effect = if_sliding(both, value(whole));
        add_effect(k, i, shares.at(j) * effect);
        add_effect(k, j, shares.at(i) * effect);
        auto& right = balances.at(k).right;
        right = right - if_sliding(k, shares.at(i) * shares.at(j) * effect);
      }
    }
    return balances;
  }

  Values mixed(const Shares& shares) const {
    auto values = field_.values;
    const auto add = [&](Pair both, compile::Expr share, const Term& term) {
      for (const auto& [k, jump] : term.jumps)
        values[k] = (value(values[k]) + if_sliding(both, share * value(jump))).id;
    };
    for (const auto& [i, term] : singles_) add({i, i}, shares.at(i), term);
    for (const auto& [both, term] : pairs_)
      add(both, shares.at(both.first) * shares.at(both.second), term);
    for (auto [mix, plain] : std::views::zip(values, field_.values)) {
      if (mix != plain) mix = without_residue(value(mix), value(plain)).id;
    }
    return values;
  }

  compile::Graph& graph_;
  const SwitchedField& field_;
  compile::Expr zero_;
  Readers guard_readers_;
  Values drifts_;
  std::map<size_t, Term> singles_;  ///< Of the thresholds that can slide.
  std::map<Pair, Term> pairs_;
};

}  // namespace

SlidingField slide(compile::Graph& graph, const SwitchedField& field) {
  return Mixture(graph, field).solve();
}

}  // namespace odeon
