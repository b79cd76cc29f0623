#include "odeon/core/formula/formula.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "odeon/core/formula/functions.h"
#include "odeon/core/formula/parser.h"

namespace odeon {
namespace {

void collect_names(const Term& term, std::set<std::string>& names) {
  if (term.kind == Term::Kind::Name) names.insert(term.name);
  for (const auto& argument : term.arguments) collect_names(argument, names);
}

/// Runs `function`, and blames `formula` for what it objects to.
template <class Function>
auto on_behalf_of(const Formula& formula, Function function) {
  try {
    return function();
  } catch (const FormulaError&) {
    throw;
  } catch (const InputError& error) {
    formula.fail(error.what());
  }
}

void require_one_length(const std::string& function, const std::vector<Tensor>& values) {
  int64_t length = 1;
  for (const auto& value : values) {
    const auto own = length_of(value);
    require(own == 1 || length == 1 || own == length, "'{}' meets vectors of {} and {} elements",
            function, length, own);
    length = std::max(length, own);
  }
}

/// Whether a term is a logarithm, or is made of one by arithmetic.
bool is_logarithmic(const Term& term) {
  static const std::set<std::string> kArithmetic{"+", "-", "*", "/", "^", "neg"};
  if (term.kind != Term::Kind::Call) return false;
  return term.name == "log" || term.name == "log10" ||
         (kArithmetic.contains(term.name) && std::ranges::any_of(term.arguments, is_logarithmic));
}

/// Makes x log(x) take its limit of 0 at x = 0, since a logarithm grows slower than any power.
void take_limits_of_logarithms(const Term& product, std::vector<Tensor>& factors) {
  for (size_t i = 0; i < 2; ++i) {
    if (!is_logarithmic(product.arguments[i]) ||
        product.arguments[1 - i].kind == Term::Kind::Number)
      continue;
    // Unlike abs, a square gives step control no bend to watch.
    const auto is_infinite = factors[i] * factors[i] == INFINITY;
    factors[i] = at::where((factors[1 - i] == 0) & is_infinite, 0, factors[i]);
  }
}

class FormulaEvaluation {
 public:
  FormulaEvaluation(const Formula& formula, const Formula::Lookup& lookup)
      : formula_(formula), lookup_(lookup) {}

  Tensor operator()(const Term& term) const {
    if (term.count) return at::scalar_tensor(*term.count, at::kDouble);
    if (term.kind == Term::Kind::Number) return at::scalar_tensor(term.number, at::kDouble);
    if (term.kind == Term::Kind::Name) return within_branches(lookup_(term.name));
    const auto& function = formula_functions().at(term.name);
    return function.is_elementwise(term.arguments.size())
               ? elementwise(term, function)
               : within_branches(across_elements(term, function));
  }

 private:
  Tensor elementwise(const Term& term, const FormulaFunction& function) const {
    std::vector<Tensor> values;
    for (const auto& argument : term.arguments) {
      if (term.name != "where" || values.empty()) {
        values.push_back((*this)(argument));
        continue;
      }
      auto branch = *this;
      branch.branches_.emplace_back(values[0], values.size() == 1);
      values.push_back(branch(argument));
    }
    return on_behalf_of(formula_, [&] {
      require_one_length(term.name, values);
      if (term.name == "*") take_limits_of_logarithms(term, values);
      return function.call(values);
    });
  }

  /// An element of the result reads other elements, whichever branch those take.
  Tensor across_elements(const Term& term, const FormulaFunction& function) const {
    const FormulaEvaluation outside(formula_, lookup_);
    std::vector<Tensor> values;
    for (const auto& argument : term.arguments) values.push_back(outside(argument));
    if (term.name == "@") {
      for (const auto& argument : term.arguments)
        values.push_back(at::scalar_tensor(argument.rows, at::kDouble));
    }
    return on_behalf_of(formula_, [&] { return function.call(values); });
  }

  /// A value as a branch of `where` sees it. It is the same, but elements that take the other
  /// branch get no gradient, which autograd would make 0 * inf for `sqrt(y)` at y = 0.
  Tensor within_branches(Tensor value) const {
    for (const auto& [condition, taken] : branches_) {
      const bool fits = length_of(condition) == 1 || length_of(condition) == length_of(value);
      if (value.requires_grad() && fits)
        value = at::where(taken ? condition != 0 : condition == 0, value, value.detach());
    }
    return value;
  }

  const Formula& formula_;
  const Formula::Lookup& lookup_;
  std::vector<std::pair<Tensor, bool>> branches_;  ///< Each condition, and whether it holds.
};

/// Elementwise functions of matrices of one shape keep it, as does a product of two matrices.
int64_t rows_of_call(const Term& term, const FormulaFunction& function) {
  const auto& arguments = term.arguments;
  if (term.name == "@") return arguments[1].rows > 0 ? arguments[0].rows : 0;
  if (!function.is_elementwise(arguments.size())) return 0;
  const auto rows = std::ranges::max_element(arguments, {}, &Term::rows)->rows;
  const auto agrees = [&](const Term& other) { return other.rows == 0 || other.rows == rows; };
  return std::ranges::all_of(arguments, agrees) ? rows : 0;
}

void settle_shapes(Term& term, const Shapes& shapes, const Formula& formula) {
  term.count.reset();
  if (term.kind == Term::Kind::Name) term.rows = shapes.rows(term.name);
  if (term.kind != Term::Kind::Call) return;
  const auto& function = formula_functions().at(term.name);
  for (size_t i = 0; auto& argument : term.arguments) {
    settle_shapes(argument, shapes, formula);
    if (i++ < function.first_count) continue;
    const auto value = FormulaEvaluation(formula, shapes.constant)(argument);
    require(length_of(value) == 1, "a count, an index or a shift must be one number, not {}",
            length_of(value));
    argument.count = to_vector(value)[0];
  }
  term.rows = rows_of_call(term, function);
}

}  // namespace

Formula::Formula(std::string text, Place place)
    : text_(std::move(text)), place_(std::move(place)), root_(parse_formula(text_, place_)) {
  std::set<std::string> names;
  collect_names(root_, names);
  names_.assign(names.begin(), names.end());
}

Formula::Formula(std::string text, std::vector<std::string> names,
                 std::function<Tensor(const Lookup&)> code, Place place)
    : text_(std::move(text)),
      place_(std::move(place)),
      names_(std::move(names)),
      code_(std::move(code)) {}

Tensor Formula::operator()(const Lookup& lookup) const {
  return code_ ? code_(lookup) : FormulaEvaluation(*this, lookup)(root_);
}

Formula Formula::shaped(const Shapes& shapes) const {
  auto copy = *this;
  on_behalf_of(*this, [&] { settle_shapes(copy.root_, shapes, *this); });
  return copy;
}

void Formula::fail(std::string_view cause) const {
  throw FormulaError(fmt::format("{}{}in the formula '{}', {}", place_.text,
                                 place_.text.empty() ? "" : ": ", excerpt(text_), cause));
}

std::optional<double> constant_formula(const std::string& text) {
  try {
    const Formula formula(text);
    if (!formula.names().empty()) return std::nullopt;
    const auto value = formula({});
    return value.numel() == 1 ? std::optional(value.item<double>()) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace odeon
