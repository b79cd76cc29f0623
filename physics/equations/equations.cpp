#include "odeon/physics/equations/equations.h"

#include <set>
#include <utility>

#include "odeon/core/formula/functions.h"
#include "odeon/core/system/binding.h"

namespace odeon {
namespace {

int64_t initial_size(const Setting& initial) {
  if (!initial.given()) return 1;
  const auto binding = read_binding(initial);
  validate(binding);
  if (const auto* constant = binding.as<Constant>()) return std::ssize(constant->value);
  if (const auto* per_node = binding.as<PerNode>()) return std::ssize(per_node->values[0]);
  if (const auto* fit = binding.as<Fit>()) return std::ssize(fit->start);
  return 0;
}

std::vector<Equations::Equation> read_equations(const Setting& block) {
  std::vector<Equations::Equation> equations;
  for (const auto& [state, rate] : block["equations"].entries()) {
    equations.push_back({state, read_formula(rate), initial_size(block["states"][state])});
  }
  return equations;
}

}  // namespace

Equations::Equations(const Setting& block) : Equations(read_equations(block)) {}

Equations::Equations(std::vector<Equation> equations) : equations_(std::move(equations)) {
  info_.summary = "Equations written as formulas";
  for (int64_t offset = 0; const auto& [name, rate, size] : equations_) {
    rate.place().require(is_variable_name(name), "'{}' cannot be a name in formulas",
                         excerpt(name));
    spans_[name] = {std::exchange(offset, offset + size), size};
    auto& state = info_.states.emplace_back(
        Quantity{.name = name, .any_size = size == 0, .place = rate.place()});
    for (int64_t i = 0; size > 1 && i < size; ++i) state.labels.push_back(std::to_string(i));
  }
  std::set<std::string> declared{"t"};
  for (const auto& equation : equations_) {
    for (const auto& name : equation.rate.names()) {
      equation.rate.place().require(is_variable_name(name),
                                    "an equation cannot read initial(...); bind a parameter to it");
      if (spans_.contains(name) || !declared.insert(name).second) continue;
      info_.parameters.push_back({.name = name, .any_size = true, .place = equation.rate.place()});
    }
  }
}

std::shared_ptr<const Physics> Equations::shaped(const std::vector<Quantity>& states,
                                                 const Shapes& shapes) const {
  auto equations = equations_;
  for (size_t i = 0; auto& equation : equations) {
    equation.rate = equation.rate.shaped(shapes);
    equation.size = states[i++].size();
  }
  return std::make_shared<const Equations>(std::move(equations));
}

Tensor Equations::rhs(const Tensor& time, const Tensor& state, const Parameters& parameters) const {
  const auto lookup = [&](const std::string& name) {
    if (const auto span = spans_.find(name); span != spans_.end())
      return state.narrow(1, span->second.first, span->second.second);
    return name == "t" ? time.unsqueeze(1) : parameters(name);
  };
  std::vector<Tensor> rates;
  for (const auto& [name, formula, size] : equations_) {
    const auto rate = formula(lookup);
    if (length_of(rate) != 1 && length_of(rate) != size)
      formula.fail(fmt::format("'{}' has {} element(s), but its derivative has {}", name, size,
                               length_of(rate)));
    rates.push_back(rate.expand({state.size(0), size}));
  }
  return at::cat(rates, 1);
}

}  // namespace odeon
