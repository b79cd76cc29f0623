#include "odeon/core/solve/intervals.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace odeon {
namespace {

using compile::Expr;
using compile::Op;
using Bounds = const Enclosure&;

Expr least(Expr a, Expr b) { return a.id == b.id ? a : apply(Op::Min, a, b); }
Expr greatest(Expr a, Expr b) { return a.id == b.id ? a : apply(Op::Max, a, b); }
Enclosure hull(Bounds a, Bounds b) { return {least(a.low, b.low), greatest(a.high, b.high)}; }
Enclosure between(Expr a, Expr b) { return {least(a, b), greatest(a, b)}; }
Enclosure rising(Op op, Bounds x) { return {apply(op, x.low), apply(op, x.high)}; }
Enclosure constant_bounds(Bounds like, double low, double high) {
  return {like.low.like(low), like.low.like(high)};
}
Enclosure either(Expr condition, Bounds a, Bounds b) {
  return {select(condition, a.low, b.low), select(condition, a.high, b.high)};
}
Enclosure clipped(Bounds x, double low, double high) {
  const auto clip = [&](Expr y) { return least(greatest(y, y.like(low)), y.like(high)); };
  return {clip(x.low), clip(x.high)};
}

/// For an operation that is monotonic in each argument.
Enclosure corners(Op op, Bounds a, Bounds b) {
  return hull(between(apply(op, a.low, b.low), apply(op, a.low, b.high)),
              between(apply(op, a.high, b.low), apply(op, a.high, b.high)));
}

Expr holds_zero(Bounds x) { return equal(x.magnitude().low, x.low.like(0)); }

Enclosure quotient(Bounds a, Bounds b) {
  return either(holds_zero(b), constant_bounds(a, -INFINITY, INFINITY), corners(Op::Div, a, b));
}

/// Whether `x` holds `first` plus a multiple of `period`.
Expr passes(Bounds x, double first, double period) {
  const auto turns = [&](Expr y) { return apply(Op::Floor, (1 / period) * (y - first)); };
  return less(turns(x.low), turns(x.high));
}

Enclosure wave(Op op, Bounds x, double crest) {
  constexpr double kPi = std::numbers::pi;
  const auto ends = between(apply(op, x.low), apply(op, x.high));
  return {select(passes(x, crest + kPi, 2 * kPi), x.low.like(-1), ends.low),
          select(passes(x, crest, 2 * kPi), x.low.like(1), ends.high)};
}

Enclosure power(Bounds base, Bounds exponent) {
  const auto size = corners(Op::Pow, base.magnitude(), exponent);
  // A negative base needs a whole exponent, whose parity gives the sign.
  const auto is_odd =
      equal(apply(Op::Mod, exponent.low, exponent.low.like(2)), exponent.low.like(1));
  const auto zero = size.low.like(0);
  const auto odd = either(less(base.high, zero), {-size.high, -size.low},
                          either(less(base.low, zero), {-size.high, size.high}, size));
  return either(is_odd, odd, size);
}

Enclosure remainder_of(Bounds a, Bounds b) {
  const auto whole = rising(Op::Floor, quotient(a, b));
  const auto taken = corners(Op::Mul, b, {whole.low, whole.low});
  return either(equal(whole.low, whole.high), {a.low - taken.high, a.high - taken.low},
                hull(b, constant_bounds(b, 0, 0)));
}

/// Written so that NaN leaves both answers open.
Enclosure comparison_of(Op op, Bounds a, Bounds b) {
  if (op == Op::Equal) {
    const auto is_apart = less(a.high, b.low) + less(b.high, a.low);
    return {equal(a.low, b.high) * equal(a.high, b.low), 1 - is_apart};
  }
  const Op opposite = op == Op::Less ? Op::LessEqual : Op::Less;
  return {apply(op, a.high, b.low), 1 - apply(opposite, b.high, a.low)};
}

Enclosure look_up_bounds(const compile::Instruction& look_up, Bounds x) {
  const auto list = look_up.array.numbers();
  const auto at = [&](Expr y) { return Expr{y.graph, y.graph->look_up(look_up.op, list, y.id)}; };
  if (look_up.op == Op::Locate) return {at(x.low), at(x.high)};
  const auto [low, high] = std::ranges::minmax(list);
  return either(equal(x.low, x.high), {at(x.low), at(x.low)}, constant_bounds(x, low, high));
}

Enclosure enclosure_of(Op op, const std::vector<Enclosure>& x, bool is_square) {
  constexpr double kPi = std::numbers::pi;
  const auto& a = x.front();
  const auto& b = x[std::min<size_t>(1, x.size() - 1)];
  switch (op) {
    case Op::Add:
    case Op::Min:
    case Op::Max:
      return {apply(op, a.low, b.low), apply(op, a.high, b.high)};
    case Op::Sub:
      return {a.low - b.high, a.high - b.low};
    case Op::Neg:
      return {-a.high, -a.low};
    case Op::Mul:
    case Op::Scale: {
      const auto size = a.magnitude();
      return is_square ? Enclosure{size.low * size.low, size.high * size.high} : corners(op, a, b);
    }
    case Op::Div:
      return quotient(a, b);
    case Op::Mod:
      return remainder_of(a, b);
    case Op::Pow:
      return power(a, b);
    case Op::Less:
    case Op::LessEqual:
    case Op::Equal:
      return comparison_of(op, a, b);
    case Op::Select:
      return either(holds_zero(a), either(a.magnitude().high, hull(b, x[2]), x[2]), b);
    case Op::Abs:
      return a.magnitude();
    case Op::Cosh:
      return rising(op, a.magnitude());
    case Op::Sqrt:
    case Op::Log:
      return rising(op, clipped(a, 0, INFINITY));
    case Op::Log1p:
      return rising(op, clipped(a, -1, INFINITY));
    case Op::Asin:
    case Op::Acos: {
      const auto ends = rising(op, clipped(a, -1, 1));
      return between(ends.low, ends.high);
    }
    case Op::Sin:
      return wave(op, a, kPi / 2);
    case Op::Cos:
      return wave(op, a, 0);
    case Op::Tan:
      return either(passes(a, kPi / 2, kPi), constant_bounds(a, -INFINITY, INFINITY),
                    rising(op, a));
    case Op::Atan2: {
      const auto meets_cut = holds_zero(a) * apply(Op::LessEqual, b.low, b.low.like(0));
      return either(meets_cut, constant_bounds(a, -kPi, kPi), corners(op, a, b));
    }
    default:
      return rising(op, a);
  }
}

}  // namespace

Enclosure Enclosure::magnitude() const {
  if (low.id == high.id) return {apply(Op::Abs, low), apply(Op::Abs, low)};
  return {greatest(greatest(low, -high), low.like(0)), greatest(-low, high)};
}

std::map<compile::Id, Enclosure> enclose(compile::Graph& graph,
                                         std::span<const compile::Id> results, compile::Id time,
                                         compile::Id until) {
  std::map<compile::Id, Enclosure> bounds;
  for (const auto id : graph.needed_by(results)) {
    const auto& arguments = graph[id].arguments;
    std::vector<Enclosure> x;
    for (const auto argument : arguments) x.push_back(bounds.at(argument));
    if (std::ranges::all_of(x, [](Bounds each) { return each.low.id == each.high.id; })) {
      bounds[id] = {{&graph, id}, {&graph, id == time ? until : id}};
    } else if (is_look_up(graph[id].op)) {
      bounds[id] = look_up_bounds(graph[id], x[0]);
    } else {
      bounds[id] = enclosure_of(graph[id].op, x, arguments.front() == arguments.back());
    }
  }
  return bounds;
}

}  // namespace odeon
