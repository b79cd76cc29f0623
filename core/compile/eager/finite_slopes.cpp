#include "odeon/core/compile/eager/finite_slopes.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "odeon/core/compile/eager/placement.h"

namespace odeon {
namespace {

thread_local bool is_guarding_slopes = false;

/// Where an operator's slope is infinite although its value is finite.
enum class Steep : uint8_t { Nowhere, AtZero, AtOne, AtOrigin, AtZeroBase, AtZeroInLogarithm };

struct SlopeRule {
  Steep steep = Steep::Nowhere;
  bool is_arithmetic = false;  ///< Too common to guard on a GPU, where no test can spare the work.
};

const std::map<std::string_view, SlopeRule>& slope_rules() {
  static const std::map<std::string_view, SlopeRule> rules{
      {"aten::acos", {Steep::AtOne}},
      {"aten::asin", {Steep::AtOne}},
      {"aten::atan2", {Steep::AtOrigin}},
      {"aten::div", {.is_arithmetic = true}},
      {"aten::hypot", {Steep::AtOrigin}},
      {"aten::log", {}},
      {"aten::log10", {}},
      {"aten::log1p", {}},
      {"aten::mul", {.is_arithmetic = true}},
      {"aten::pow", {Steep::AtZeroBase}},
      {"aten::reciprocal", {.is_arithmetic = true}},
      {"aten::rsqrt", {}},
      {"aten::sqrt", {Steep::AtZero}},
      {"aten::xlogy", {Steep::AtZeroInLogarithm}}};
  return rules;
}

Tensor plain_operand(const c10::IValue& value) {
  return value.isTensor() ? value.toTensor().detach()
                          : at::scalar_tensor(value.toScalar(), at::kDouble);
}

bool is_whole_constant(const c10::IValue& value) {
  const auto number = plain_operand(value);
  return number.dim() == 0 && number.is_cpu() && std::fmod(number.item<double>(), 1) == 0;
}

bool has_only_finite_values(const Tensor& on_cpu) {
  if (!on_cpu.is_contiguous() || on_cpu.scalar_type() != at::kDouble)
    return on_cpu.isfinite().all().item<bool>();
  return std::ranges::all_of(std::span(on_cpu.const_data_ptr<double>(), on_cpu.numel()),
                             [](double x) { return std::isfinite(x); });
}

Tensor steep_elements(Steep steep, const Tensor& a, const Tensor& b) {
  switch (steep) {
    case Steep::AtZero:
      return a == 0;
    case Steep::AtOne:
      return a.abs() == 1;
    case Steep::AtOrigin:
      return (a == 0) & (b == 0);
    case Steep::AtZeroBase:
      return ((a == 0) & (b != b.floor())) | a.isinf();
    case Steep::AtZeroInLogarithm:
      return b == 0;
    case Steep::Nowhere:
      break;
  }
  return {};
}

/// Undefined if there are none to guard.
Tensor singular_elements(SlopeRule rule, const torch::jit::Stack& arguments, const Tensor& value) {
  if (rule.steep == Steep::AtZeroBase && is_whole_constant(arguments[1]))
    rule = {.is_arithmetic = true};
  if (rule.is_arithmetic && !value.is_cpu()) return {};
  if (rule.steep == Steep::Nowhere)
    return value.is_cpu() && has_only_finite_values(value) ? Tensor() : ~value.detach().isfinite();
  const auto steep =
      steep_elements(rule.steep, plain_operand(arguments.front()), plain_operand(arguments.back()));
  if (value.is_cpu() && has_only_finite_values(value) && !steep.any().item<bool>()) return {};
  return steep | ~value.detach().isfinite();
}

}  // namespace

FiniteSlopes::FiniteSlopes() : was_guarding_(is_guarding_slopes) {
  if (!at::GradMode::is_enabled()) return;
  is_guarding_slopes = true;
  intercepting_.emplace(kInterceptionKey);
}

FiniteSlopes::~FiniteSlopes() { is_guarding_slopes = was_guarding_; }

bool FiniteSlopes::intercept(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
  if (!is_guarding_slopes) return false;
  const auto rule = slope_rules().find(op.operator_name().name);
  if (rule == slope_rules().end() || op.schema().is_mutable()) return false;
  is_guarding_slopes = false;
  const auto resume = c10::make_scope_exit([] { is_guarding_slopes = true; });

  auto arguments = torch::jit::last(stack, op.schema().arguments().size()).vec();
  op.callBoxed(stack);
  const auto value = stack.back().toTensor();
  if (!value.requires_grad()) return true;
  const auto singular = singular_elements(rule->second, arguments, value);
  if (!singular.defined()) return true;

  // Cutting the gradient is not enough: a second derivative would still multiply 0 by infinity.
  constexpr double kRegularPoint = 0.5;
  replace_tensors(arguments, [&](const Tensor& x) {
    const bool is_constant = x.dim() == 0 && !x.requires_grad();
    return is_constant || !x.is_floating_point() ? x : at::where(singular, kRegularPoint, x);
  });
  op.callBoxed(arguments);
  stack.back() = at::where(singular, value.detach(), arguments.front().toTensor());
  return true;
}

}  // namespace odeon
