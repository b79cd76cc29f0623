#include "odeon/core/system/system.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "odeon/core/compile/eager/finite_slopes.h"
#include "odeon/core/system/completed_options.h"
#include "odeon/core/system/sizing.h"

namespace odeon {
namespace {

/// Runs `function`, and blames `place` for whatever torch or a formula objects to.
template <class Function>
void blaming(const Place& place, std::string_view what, Function function) {
  try {
    function();
  } catch (const FormulaError&) {
    throw;
  } catch (const c10::Error& error) {
    place.fail("{} cannot be evaluated: {}", what, error.what_without_backtrace());
  } catch (const InputError& error) {
    place.fail("{} cannot be evaluated: {}", what, error.what());
  }
}

/// One row for each element, in which scalars and embeddings repeat.
Tensor rows_of_elements(const Definition& term, const std::vector<Tensor>& inputs,
                        const Definitions& definitions) {
  const auto batch = inputs[0].size(0);
  std::vector<Tensor> columns;
  for (size_t i = 0; const auto& input : inputs) {
    const bool is_shared = definitions.all[term.needs[i++]].role == Definition::Role::Embedding;
    columns.push_back(input.unsqueeze(is_shared ? 1 : 2).expand({batch, term.size, -1}));
  }
  return (columns.size() == 1 ? columns[0] : at::cat(columns, 2)).flatten(0, 1);
}

}  // namespace

System::System(SystemOptions options)
    : options_(completed(std::move(options))),
      info_(sized_info(options_)),
      definitions_(options_, info_) {
  for (auto& definition : definitions_.all) {
    auto& used = columns_.at(static_cast<size_t>(definition.home));
    definition.offset = std::exchange(used, used + definition.width());
  }
  rhs_needs_ = with_role_for_states(Role::AddedRate);
  std::ranges::copy(with_role_for_states(Role::Constraint), std::back_inserter(rhs_needs_));
  for (const auto& parameter : info_.parameters) rhs_needs_.push_back(parameter.name);
  for (const auto& output : info_.outputs) {
    if (!output.computed.code) rhs_needs_.push_back(output.name);
  }
  for (const auto* table : bound<LookupTable>())
    table_functions_.try_emplace(table->name, *table->binding.as<LookupTable>());
  find_algebraic();
  find_sizes();
  check_dependencies();
}

void System::check_dependencies() const {
  const auto is_known_in_advance = [&](const std::string& name) {
    return !depends_on({name}, Home::State) && !depends_on({name}, Home::Computed);
  };
  for (const auto role : {Role::Initial, Role::Min, Role::Max}) {
    for (const auto& name : with_role_for_states(role)) {
      definitions_[name].binding.place.require(
          is_known_in_advance(name),
          "an initial state or a limit cannot depend on a state or a network");
    }
  }
  for (size_t i = 0; const auto& event : options_.events) {
    auto [names, period] = definitions_.events[i++];
    if (!period.empty()) names.push_back(period);
    for (const auto& name : names) {
      if (!event.is_timed() || definitions_[name].binding.as<Formula>() == nullptr) continue;
      event.place.require(is_known_in_advance(name) && !depends_on({name}, Home::Time) &&
                              !depends_on({name}, Home::Input),
                          "the times of an event cannot depend on t, a state, an input or a "
                          "network; use 'falls' or 'rises'");
    }
  }
}

void System::find_algebraic() {
  module_states_ = states();
  for (const auto& [name, binding] : options_.algebraic) module_states_ -= definitions_[name].size;
  for (const auto& state : info_.states) {
    if (!state.algebraic) continue;
    for (int64_t i = 0; i < state.size(); ++i)
      algebraic_.push_back(definitions_[state.name].offset + i);
    for (const auto& limit : {with_role(Role::Min, state.name), with_role(Role::Max, state.name)}) {
      if (definitions_.contains(limit))
        definitions_[limit].binding.place.fail(
            "'{}' is algebraic, so its equation decides its value and it cannot have limits; put "
            "min, max or clamp in that equation",
            state.name);
    }
    const auto& guess = definitions_[with_role(Role::Initial, state.name)].binding;
    guess.place.require(guess.as<Fit>() == nullptr,
                        "'{}' is algebraic, so its initial value is only a first guess and cannot "
                        "be fitted; fit a parameter of its equation",
                        state.name);
  }
}

void System::find_sizes() {
  Sizing sizing(definitions_, std::vector<bool>(definitions_.all.size(), true));
  physics_ = options_.physics->shaped(info_.states, sizing.shapes());
  if (!physics_) physics_ = options_.physics;
  structural_ = sizing.counted();

  const auto ones = [&](Home home) {
    return at::ones({Sizing::kBatch, columns(home)}, at::kDouble);
  };
  const Point point{ones(Home::Time), ones(Home::State), ones(Home::Fitted), ones(Home::Fixed),
                    ones(Home::Input)};
  blaming(options_.place, "the physics", [&] {
    const auto state = of_module(point.state);
    const auto rate = physics_->rhs(point.time.squeeze(1), state, parameters(sizing.values()));
    require(rate.sizes() == state.sizes(), "its rhs must be [batch, {}], like the state",
            module_states_);
  });
  if (!options_.may_spread_networks) check_spread_networks(point);
}

void System::check_spread_networks(const Point& point) const {
  for (const auto* term : bound<Network>()) {
    const auto& network = *term->binding.as<Network>();
    const auto declared = std::ranges::find(info_.parameters, term->name, &Quantity::name);
    const bool has_own_size = declared != info_.parameters.end() && !declared->any_size;
    if (network.each || network.size || term->role != Role::Value || has_own_size) continue;
    // A NaN in place of the term shows which derivatives it reaches.
    const Networks marked{[&](const Definition& other, const Tensor& inputs) {
      return at::full({inputs.size(0), other.is_each() ? 1 : other.size},
                      &other == term ? NAN : 0.0, at::kDouble);
    }};
    const auto read = definitions_.needed_by({term->name});
    for (const auto& quantity : info_.states) {
      const auto& state = definitions_[quantity.name];
      const auto is_as_long = [&](size_t need) {
        return definitions_.all[need].size == state.size;
      };
      if (state.size == 1 || !read[definitions_.position(state.name)] ||
          std::ranges::none_of(term->needs, is_as_long))
        continue;
      const auto is_lost = [&](const Networks& networks) {
        return rhs(point, networks).narrow(1, state.offset, state.size).isnan().all().item<bool>();
      };
      term->binding.place.require(
          !is_lost(marked) || is_lost({}),
          "the network '{0}' has one output, which would be spread over all {1} elements of '{2}'. "
          "Which is meant? Add 'each: true' to apply one network to every element, 'size: {1}' for "
          "an output for each, or 'size: 1' for one value that they share",
          term->name, state.size, state.name);
    }
  }
}

void System::require_no_algebraic(std::string_view method) const {
  const auto found = std::ranges::find(info_.states, true, &Quantity::algebraic);
  if (found != info_.states.end())
    options_.place.fail("{} cannot follow the algebraic variable '{}'; use train.method: ude",
                        method, found->name);
}

std::vector<std::string> System::state_names() const {
  std::vector<std::string> names;
  std::ranges::transform(info_.states, std::back_inserter(names), &Quantity::name);
  return names;
}

std::vector<std::string> System::result_columns() const {
  auto names = state_names();
  for (const auto& [name, binding] : options_.outputs) names.push_back(name);
  std::vector<std::string> all;
  for (const auto& name : names)
    std::ranges::copy(definitions_[name].column_names(), std::back_inserter(all));
  return all;
}

std::vector<std::string> System::input_columns(const std::string& term) const {
  std::vector<std::string> names;
  for (const auto need : definitions_[term].needs) {
    const auto& input = definitions_.all[need];
    if (definitions_[term].is_each() && input.role != Role::Embedding) {
      names.push_back(input.name);
    } else {
      std::ranges::copy(input.column_names(), std::back_inserter(names));
    }
  }
  return names;
}

Tensor System::network_inputs(const Definition& term, const Tensor& values) const {
  if (!term.is_each()) return values;
  std::vector<int64_t> sizes;
  for (const auto need : term.needs) sizes.push_back(definitions_.all[need].size);
  return rows_of_elements(term, values.split_with_sizes(sizes, 1), definitions_);
}

std::vector<std::string> System::with_role_for_states(Role role, size_t event) const {
  std::vector<std::string> names;
  for (const auto& state : info_.states) {
    if (definitions_.contains(with_role(role, state.name, event)))
      names.push_back(with_role(role, state.name, event));
  }
  return names;
}

bool System::depends_on(const std::vector<std::string>& names, Home home) const {
  const auto needed = definitions_.needed_by(names);
  for (size_t i = 0; const auto& definition : definitions_.all) {
    if (needed[i++] && definition.home == home && !definition.is_derived()) return true;
  }
  return false;
}

Tensor System::table_value(const Definition& definition, const std::vector<Tensor>& known) const {
  const auto& table = *definition.binding.as<LookupTable>();
  const auto& function = table_functions_.at(definition.name);
  std::vector<Tensor> inputs;
  for (const auto need : definition.needs | std::views::take(table.inputs.size()))
    inputs.push_back(known[need]);
  if (!table.fit) return function(inputs);
  auto value = function(inputs, known[definition.needs.back()]);
  // A spline can overshoot between values that keep their bounds.
  const auto& fit = *table.fit;
  if (table.interpolate != Interpolation::Cubic || (!fit.min && !fit.max)) return value;
  return value.clamp(fit.min, fit.max);
}

Tensor System::network_value(const Definition& term, const std::vector<Tensor>& known,
                             const Networks& networks) const {
  std::vector<Tensor> inputs;
  for (const auto need : term.needs) inputs.push_back(known[need]);
  if (!term.is_each()) return networks.call(term, at::cat(inputs, 1));
  return networks.call(term, rows_of_elements(term, inputs, definitions_))
      .reshape({inputs[0].size(0), term.size});
}

const Tensor& System::at_equilibrium(size_t position, const Point& point,
                                     std::vector<Tensor>& known) const {
  auto& value = known[position];
  if (value.defined()) return value;
  const auto& definition = definitions_.all[position];
  const std::array shape{point.fixed.size(0), definition.size};
  const auto state = std::ranges::find(info_.states, definition.name, &Quantity::name);
  if (info_.equilibrium && info_.equilibrium->contains(definition.name)) {
    value = at::full(shape, info_.equilibrium->at(definition.name), at::kDouble);
  } else if (state == info_.states.end()) {
    for (const auto need : definition.needs) at_equilibrium(need, point, known);
    value = evaluate(definition, known, point, {});
  } else if (const auto start = default_binding(*state, {}); state->has_formula()) {
    value = (*start.as<Formula>())([&](const std::string& name) {
              return at_equilibrium(definitions_.position(name), point, known);
            }).expand(shape);
  } else {
    value = to_tensor(start.as<Constant>()->value).expand(shape);
  }
  return value;
}

Tensor System::evaluate(const Definition& definition, const std::vector<Tensor>& known,
                        const Point& point, const Networks& networks) const {
  const auto batch = point.fixed.size(0);
  if (const auto* formula = definition.binding.as<Formula>()) {
    const FiniteSlopes finite_slopes;
    const auto value =
        (*formula)([&](const std::string& name) { return known[definitions_.position(name)]; });
    return value.expand({batch, definition.size});
  }
  if (definition.binding.as<LookupTable>() != nullptr)
    return table_value(definition, known).expand({batch, definition.size});
  if (const auto* network = definition.binding.as<Network>()) {
    if (!networks.call)
      return at::full({batch, definition.size}, network->offset.value_or(0), at::kDouble);
    auto value = network_value(definition, known, networks);
    if (!networks.keeps_equilibrium || !info_.equilibrium ||
        !depends_on({definition.name}, Home::State))
      return value;
    std::vector<Tensor> resting(known.size());
    for (const auto need : definition.needs) at_equilibrium(need, point, resting);
    value = value - network_value(definition, resting, networks) + network->offset.value_or(0);
    return network->min || network->max ? value.clamp(network->min, network->max) : value;
  }
  if (definition.is_cubic_column()) {
    const auto part = [&](CubicInput input) {
      return point.inputs.narrow(1, definition.offset + input, 1);
    };
    return part(kChord) + part(kSince) * part(kUntil) * part(kBend);
  }
  const std::array homes{&point.time, &point.state, &point.fixed, &point.fitted, &point.inputs};
  return homes.at(static_cast<size_t>(definition.home))
      ->narrow(1, definition.offset, definition.size);
}

std::vector<Tensor> System::evaluate(const std::vector<std::string>& names, const Point& point,
                                     const Networks& networks) const {
  const auto needed = definitions_.needed_by(names);
  std::vector<Tensor> known(needed.size());
  for (size_t i = 0; i < known.size(); ++i) {
    if (needed[i]) known[i] = evaluate(definitions_.all[i], known, point, networks);
  }
  return known;
}

Tensor System::values(const std::vector<std::string>& names, const Point& point,
                      const Networks& networks) const {
  const auto known = evaluate(names, point, networks);
  std::vector<Tensor> parts;
  for (const auto& name : names) parts.push_back(known[definitions_.position(name)]);
  return at::cat(parts, 1);
}

Tensor System::gather_states(Role role, const Tensor& otherwise, const std::vector<Tensor>& known,
                             size_t event) const {
  std::vector<Tensor> parts;
  for (const auto& state : info_.states) {
    const auto name = with_role(role, state.name, event);
    parts.push_back(definitions_.contains(name)
                        ? known[definitions_.position(name)]
                        : otherwise.narrow(1, definitions_[state.name].offset, state.size()));
  }
  return at::cat(parts, 1);
}

Tensor System::for_states(Role role, const Tensor& otherwise, const Point& point,
                          const Networks& networks, size_t event) const {
  return gather_states(role, otherwise,
                       evaluate(with_role_for_states(role, event), point, networks), event);
}

Tensor System::confined_start(const Point& point) const {
  if (options_.min.empty() && options_.max.empty()) return point.state;
  const auto none = at::full_like(point.state, INFINITY);
  const auto low = for_states(Role::Min, -none, point, {});
  const auto high = for_states(Role::Max, none, point, {});
  const auto confined =
      at::where(point.state < low, low, at::where(point.state > high, high, point.state));
  std::vector<Tensor> parts;
  for (const auto& state : info_.states) {
    const bool is_fitted =
        definitions_[with_role(Role::Initial, state.name)].binding.as<Fit>() != nullptr;
    parts.push_back((is_fitted ? point.state : confined)
                        .narrow(1, definitions_[state.name].offset, state.size()));
  }
  return at::cat(parts, 1);
}

Tensor System::equilibrium(const Point& point) const {
  std::vector<Tensor> known(definitions_.all.size());
  std::vector<Tensor> parts;
  for (const auto& state : info_.states)
    parts.push_back(at_equilibrium(definitions_.position(state.name), point, known));
  return at::cat(parts, 1);
}

Parameters System::parameters(const std::vector<Tensor>& known) const {
  return [this, &known](const std::string& name) {
    const auto output = std::ranges::find(info_.outputs, name, &Quantity::name);
    if (output != info_.outputs.end() && !output->computed.code)
      return known[definitions_.position(name)].squeeze(1);
    const auto declared = std::ranges::find(info_.parameters, name, &Quantity::name);
    require(declared != info_.parameters.end(), "the module reads '{}', which it does not declare",
            name);
    const auto& value = known[definitions_.position(name)];
    return declared->labels.empty() && !declared->any_size ? value.squeeze(1) : value;
  };
}

Tensor System::of_module(const Tensor& columns) const {
  return options_.algebraic.empty() ? columns : columns.narrow(1, 0, module_states_);
}

Tensor System::known_rhs(const Point& point, const std::vector<Tensor>& known) const {
  const FiniteSlopes finite_slopes;
  std::vector parts{
      physics_->rhs(point.time.squeeze(1), of_module(point.state), parameters(known))};
  for (const auto& [name, binding] : options_.algebraic)
    parts.push_back(known[definitions_.position(with_role(Role::Constraint, name))]);
  return parts.size() == 1 ? parts[0] : at::cat(parts, 1);
}

Tensor System::rhs(const Point& point, const Networks& networks) const {
  const auto known = evaluate(rhs_needs_, point, networks);
  auto rate = known_rhs(point, known);
  if (options_.residual.empty()) return rate;
  return rate + gather_states(Role::AddedRate, at::zeros_like(rate), known);
}

Tensor System::residual(const Point& point, const Tensor& rate, const Networks& networks) const {
  require_no_algebraic("a PINN");
  const auto known = evaluate(rhs_needs_, point, networks);
  const auto explained = options_.residual.empty()
                             ? rate
                             : rate - gather_states(Role::AddedRate, at::zeros_like(rate), known);
  const FiniteSlopes finite_slopes;
  return physics_->residual(point.time.squeeze(1), point.state, explained, parameters(known));
}

std::string System::implausible(const Point& point, const Tensor& rate) const {
  const auto known = evaluate(rhs_needs_, point, {});
  return physics_->implausible(of_module(point.state), of_module(rate), parameters(known));
}

Step System::step(const Networks& networks, int64_t carry, int64_t signals,
                  std::function<Tensor(const StepInputs&)> function) const {
  auto buffers = networks.buffers;
  std::ranges::copy(physics_->buffers(), std::back_inserter(buffers));
  return {std::move(function),
          {carry, columns(Home::Fitted), columns(Home::Fixed), signals},
          networks.weights,
          std::move(buffers)};
}

}  // namespace odeon
