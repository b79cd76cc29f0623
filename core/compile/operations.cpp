#include "odeon/core/compile/operations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "odeon/core/compile/graph.h"
#include "odeon/core/tensor.h"

namespace odeon::compile {
namespace {

using P = const Partial&;
using D = double;
using T = const Tensor&;

Expr scaled(P p, Expr slope) { return apply(Op::Scale, p.seed, slope); }
/// Inside a layer there are no branches to guard against, and every operation counts.
Expr scaled_outside_layers(P p, Expr slope) {
  return p.y.graph->is_in_layer(p.y.id) ? p.seed * slope : scaled(p, slope);
}
Expr square(Expr x) { return x * x; }
Expr is_zero(Expr x) { return equal(x, x.like(0)); }

// An infinite slope at a finite value, as sqrt has at 0, counts as 0. That is exact if nothing
// moves the argument off that point, where infinity would make the whole gradient NaN. FiniteSlopes
// does the same for autograd.

Expr ratio_or_zero(Expr a, Expr b) { return select(is_zero(b), b.like(0), a / b); }

Expr power_slope(P p) {
  const auto zero = p.a.like(0);
  if (!p.first) return apply(Op::Scale, p.y, select(is_zero(p.a), zero, apply(Op::Log, p.a)));
  const auto is_steep = is_zero(p.a) * less(p.b, p.b.like(1));
  return select(is_steep, zero, apply(Op::Scale, p.b, apply(Op::Pow, p.a, p.b - 1)));
}

Expr arcsine_slope(Expr x) { return ratio_or_zero(x.like(1), apply(Op::Sqrt, 1 - square(x))); }

/// As in torch, a tie shares the gradient equally.
Expr extremum_share(P p, Expr loser, Expr winner) {
  return select(less(loser, winner), p.seed, select(equal(p.a, p.b), 0.5 * p.seed, p.a.like(0)));
}

double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// clang-format off
constexpr std::array kOperations = std::to_array<Operation>({
  {Op::Variable, "{0}", "{0}", [](D a, D, D) { return a; },
   [](T a, T, T) { return a; }, [](P p) { return p.seed; }},
  {Op::Detach, "{0}", "{0}.detach()", [](D a, D, D) { return a; },
   [](T a, T, T) { return a.detach(); }, nullptr},
  {Op::Add, "{0} + {1}", "{0} + {1}", [](D a, D b, D) { return a + b; },
   [](T a, T b, T) { return a + b; },
   [](P p) { return p.seed; }},
  {Op::Sub, "{0} - {1}", "{0} - {1}", [](D a, D b, D) { return a - b; },
   [](T a, T b, T) { return a - b; },
   [](P p) { return p.first ? p.seed : -p.seed; }},
  {Op::Mul, "{0} * {1}", "{0} * {1}", [](D a, D b, D) { return a * b; },
   [](T a, T b, T) { return a * b; },
   [](P p) { return scaled_outside_layers(p, p.other()); }},
  {Op::Scale, "scale({0}, {1})", "torch.where({0} == 0, {0}, {0} * {1})",
   [](D a, D b, D) { return a == 0 ? 0 : a * b; },
   [](T a, T b, T) { return a * at::where((a == 0) & ~b.isfinite(), 0, b); }, [](P p) { return scaled(p, p.other()); }},
  {Op::Div, "{0} / {1}", "{0} / {1}", [](D a, D b, D) { return a / b; },
   [](T a, T b, T) { return a / b; },
   [](P p) { return scaled(p, p.first ? 1 / p.b : -p.y / p.b); }},
  {Op::Mod, "modulo({0}, {1})", "torch.remainder({0}, {1})",
   [](D a, D b, D) { return floored_remainder(a, b); },
   [](T a, T b, T) { return at::remainder(a, b); },
   [](P p) { return p.first ? p.seed : scaled(p, -apply(Op::Floor, p.a / p.b)); }},
  {Op::Pow, "v_pow({0}, {1})", "torch.pow({0}, {1})", [](D a, D b, D) { return std::pow(a, b); },
   [](T a, T b, T) { return a.pow(b); },
   [](P p) { return scaled(p, power_slope(p)); }},
  {Op::Neg, "-{0}", "-{0}", [](D a, D, D) { return -a; },
   [](T a, T, T) { return -a; }, [](P p) { return -p.seed; }},
  {Op::Less, "truth({0} < {1})", "({0} < {1}).double()",
   [](D a, D b, D) { return a < b ? 1.0 : 0.0; },
   [](T a, T b, T) { return (a < b).to(at::kDouble); }, nullptr},
  {Op::LessEqual, "truth({0} <= {1})", "({0} <= {1}).double()",
   [](D a, D b, D) { return a <= b ? 1.0 : 0.0; },
   [](T a, T b, T) { return (a <= b).to(at::kDouble); }, nullptr},
  {Op::Equal, "truth({0} == {1})", "({0} == {1}).double()",
   [](D a, D b, D) { return a == b ? 1.0 : 0.0; },
   [](T a, T b, T) { return (a == b).to(at::kDouble); }, nullptr},
  {Op::Select, "{0} != 0 ? {1} : {2}", "torch.where({0} != 0, {1}, {2})",
   [](D a, D b, D c) { return a != 0 ? b : c; },
   [](T a, T b, T c) { return at::where(a != 0, b, c); },
   [](P p) {
     const auto zero = p.a.like(0);
     if (p.first) return zero;
     return p.last ? select(p.a, zero, p.seed) : select(p.a, p.seed, zero);
   }},
  {Op::Min, "minimum({0}, {1})", "torch.minimum({0}, {1})",
   [](D a, D b, D) { return a < b || std::isnan(a) ? a : b; },
   [](T a, T b, T) { return at::minimum(a, b); },
   [](P p) { return extremum_share(p, p.first ? p.a : p.b, p.other()); }},
  {Op::Max, "maximum({0}, {1})", "torch.maximum({0}, {1})",
   [](D a, D b, D) { return a > b || std::isnan(a) ? a : b; },
   [](T a, T b, T) { return at::maximum(a, b); },
   [](P p) { return extremum_share(p, p.other(), p.first ? p.a : p.b); }},
  {Op::Abs, "{0} < 0 ? -{0} : {0}", "torch.abs({0})", [](D a, D, D) { return std::abs(a); },
   [](T a, T, T) { return a.abs(); },
   [](P p) { return p.seed * apply(Op::Sign, p.a); }},
  {Op::Sign, "truth({0} > 0) - truth({0} < 0)", "torch.sign({0})",
   [](D a, D, D) { return (a > 0 ? 1.0 : 0.0) - (a < 0 ? 1.0 : 0.0); },
   [](T a, T, T) { return a.sign(); }, nullptr},
  {Op::Floor, "v_floor({0})", "torch.floor({0})", [](D a, D, D) { return std::floor(a); },
   [](T a, T, T) { return a.floor(); }, nullptr},
  {Op::Locate, "locate({0}, {1})", "torch.bucketize({0}.detach().contiguous(), {1}, right=True).double()",
   nullptr, [](T a, T b, T) { return at::bucketize(a.contiguous(), b, false, true).to(at::kDouble); },
   nullptr},
  {Op::Entry, "entry_of({0}, {1})", "torch.take({1}, {0}.long())",
   nullptr, [](T a, T b, T) { return b.take(a.to(at::kLong)); }, nullptr},
  {Op::Sqrt, "v_sqrt({0})", "torch.sqrt({0})", [](D a, D, D) { return std::sqrt(a); },
   [](T a, T, T) { return a.sqrt(); },
   [](P p) { return scaled(p, ratio_or_zero(p.y.like(0.5), p.y)); }},
  {Op::Exp, "v_exp({0})", "torch.exp({0})", [](D a, D, D) { return std::exp(a); },
   [](T a, T, T) { return a.exp(); },
   [](P p) { return scaled(p, p.y); }},
  {Op::Expm1, "v_expm1({0})", "torch.expm1({0})", [](D a, D, D) { return std::expm1(a); },
   [](T a, T, T) { return a.expm1(); },
   [](P p) { return scaled(p, p.y + 1); }},
  {Op::Log, "v_log({0})", "torch.log({0})", [](D a, D, D) { return std::log(a); },
   [](T a, T, T) { return a.log(); },
   [](P p) { return scaled(p, 1 / p.a); }},
  {Op::Log1p, "v_log1p({0})", "torch.log1p({0})", [](D a, D, D) { return std::log1p(a); },
   [](T a, T, T) { return a.log1p(); },
   [](P p) { return scaled(p, 1 / (p.a + 1)); }},
  {Op::Sin, "v_sin({0})", "torch.sin({0})", [](D a, D, D) { return std::sin(a); },
   [](T a, T, T) { return a.sin(); },
   [](P p) { return scaled(p, apply(Op::Cos, p.a)); }},
  {Op::Cos, "v_cos({0})", "torch.cos({0})", [](D a, D, D) { return std::cos(a); },
   [](T a, T, T) { return a.cos(); },
   [](P p) { return scaled(p, -apply(Op::Sin, p.a)); }},
  {Op::Tan, "v_tan({0})", "torch.tan({0})", [](D a, D, D) { return std::tan(a); },
   [](T a, T, T) { return a.tan(); },
   [](P p) { return scaled(p, 1 + square(p.y)); }},
  {Op::Asin, "v_asin({0})", "torch.asin({0})", [](D a, D, D) { return std::asin(a); },
   [](T a, T, T) { return a.asin(); },
   [](P p) { return scaled(p, arcsine_slope(p.a)); }},
  {Op::Acos, "v_acos({0})", "torch.acos({0})", [](D a, D, D) { return std::acos(a); },
   [](T a, T, T) { return a.acos(); },
   [](P p) { return scaled(p, -arcsine_slope(p.a)); }},
  {Op::Atan, "v_atan({0})", "torch.atan({0})", [](D a, D, D) { return std::atan(a); },
   [](T a, T, T) { return a.atan(); },
   [](P p) { return scaled(p, 1 / (1 + square(p.a))); }},
  {Op::Atan2, "v_atan2({0}, {1})", "torch.atan2({0}, {1})",
   [](D a, D b, D) { return std::atan2(a, b); },
   [](T a, T b, T) { return at::atan2(a, b); },
   [](P p) { return scaled(p, ratio_or_zero(p.first ? p.b : -p.a, square(p.a) + square(p.b))); }},
  {Op::Sinh, "v_sinh({0})", "torch.sinh({0})", [](D a, D, D) { return std::sinh(a); },
   [](T a, T, T) { return a.sinh(); },
   [](P p) { return scaled(p, apply(Op::Cosh, p.a)); }},
  {Op::Cosh, "v_cosh({0})", "torch.cosh({0})", [](D a, D, D) { return std::cosh(a); },
   [](T a, T, T) { return a.cosh(); },
   [](P p) { return scaled(p, apply(Op::Sinh, p.a)); }},
  {Op::Tanh, "v_tanh({0})", "torch.tanh({0})", [](D a, D, D) { return std::tanh(a); },
   [](T a, T, T) { return a.tanh(); },
   [](P p) { return scaled_outside_layers(p, 1 - square(p.y)); }},
  {Op::Sigmoid, "1 / (1 + v_exp(-{0}))", "torch.sigmoid({0})",
   [](D a, D, D) { return 1 / (1 + std::exp(-a)); },
   [](T a, T, T) { return a.sigmoid(); },
   [](P p) { return scaled(p, p.y * (1 - p.y)); }},
  {Op::Erf, "v_erf({0})", "torch.erf({0})", [](D a, D, D) { return std::erf(a); },
   [](T a, T, T) { return a.erf(); },
   [](P p) { return scaled(p, 2 * std::numbers::inv_sqrtpi * apply(Op::Exp, -square(p.a))); }},
});
// clang-format on

static_assert(std::ranges::is_sorted(kOperations, {}, &Operation::op) &&
              kOperations.size() ==
                  static_cast<size_t>(Op::Erf) - static_cast<size_t>(Op::Variable) + 1);

}  // namespace

const Operation& operation(Op op) {
  return kOperations.at(static_cast<size_t>(op) - static_cast<size_t>(Op::Variable));
}

}  // namespace odeon::compile
