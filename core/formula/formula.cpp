#include "odeon/core/formula/formula.h"

#include <set>

#include "odeon/core/formula/functions.h"
#include "odeon/core/formula/parser.h"

namespace odeon {
namespace {

void collect_names(const Term& term, std::set<std::string>& names) {
  if (term.kind == Term::Kind::Name) names.insert(term.name);
  for (const auto& argument : term.arguments) collect_names(argument, names);
}

/// The variables as one branch of `where` sees them. The values are the same, but rows that take
/// the other branch get no gradient, which autograd would make 0 * inf for `sqrt(y)` at y = 0.
Formula::Lookup within_branch(const Formula::Lookup& lookup, const Tensor& condition, bool taken) {
  return [&lookup, condition, taken](const std::string& name) {
    auto value = lookup(name);
    if (!value.requires_grad() || value.sizes() != condition.sizes()) return value;
    return at::where(taken ? condition != 0 : condition == 0, value, value.detach());
  };
}

Tensor evaluate_term(const Term& term, const Formula::Lookup& lookup) {
  if (term.kind == Term::Kind::Number) return at::scalar_tensor(term.number, at::kDouble);
  if (term.kind == Term::Kind::Name) return lookup(term.name);
  std::vector<Tensor> values;
  for (const auto& argument : term.arguments) {
    const bool branch = term.name == "where" && !values.empty();
    values.push_back(
        branch ? evaluate_term(argument, within_branch(lookup, values[0], values.size() == 1))
               : evaluate_term(argument, lookup));
  }
  return formula_functions().at(term.name).call(values);
}

}  // namespace

Formula::Formula(std::string text, Place place)
    : text_(std::move(text)), place_(std::move(place)), root_(parse_formula(text_, place_)) {
  std::set<std::string> names;
  collect_names(root_, names);
  names_.assign(names.begin(), names.end());
}

Tensor Formula::operator()(const Lookup& lookup) const { return evaluate_term(root_, lookup); }

std::optional<double> constant_formula(const std::string& text) {
  try {
    const Formula formula(text);
    if (!formula.names().empty()) return std::nullopt;
    return formula({}).item<double>();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace odeon
