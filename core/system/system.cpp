#include "odeon/core/system/system.h"

#include <algorithm>
#include <array>
#include <utility>

namespace odeon {
namespace {

PhysicsInfo checked_info(const SystemOptions& options) {
  options.place.require(options.physics != nullptr,
                        "'physics' needs one of module, plugin or equations");
  auto info = options.physics->info();
  options.place.require(!info.states.empty(), "the physics has no states");
  return info;
}

SystemOptions with_module_limits(SystemOptions options) {
  const auto info = checked_info(options);
  for (const auto& state : info.states) {
    for (const auto& [limits, formula] :
         {std::pair(&options.min, state.min), std::pair(&options.max, state.max)}) {
      if (!formula.empty() &&
          !std::ranges::contains(*limits, state.name, &Bindings::value_type::first))
        limits->emplace_back(state.name, Binding(Formula(formula, options.place), options.place));
    }
  }
  return options;
}

/// Formulas can read the column of an event by its name, and any binding of it holds its values.
SystemOptions with_event_columns(SystemOptions options) {
  for (const auto& event : options.events) {
    if (event.column.empty()) continue;
    if (!std::ranges::contains(options.implied, event.column, &Bindings::value_type::first))
      options.implied.emplace_back(event.column, Binding(Column{event.column}, event.place));
    for (auto* bindings : {&options.parameters, &options.implied}) {
      for (auto& [name, binding] : *bindings) {
        if (auto* column = std::get_if<Column>(&binding.source);
            column != nullptr && column->name == event.column)
          *column = {column->name, column->scale, Interpolation::Hold, ColumnUse::EventValues};
      }
    }
  }
  return options;
}

/// Runs `function`, and blames `place` for whatever torch or a formula objects to.
template <class Function>
void blaming(const Place& place, std::string_view what, Function function) {
  try {
    function();
  } catch (const c10::Error& error) {
    place.fail("{} cannot be evaluated: {}", what, error.what_without_backtrace());
  } catch (const InputError& error) {
    place.fail("{} cannot be evaluated: {}", what, error.what());
  }
}

}  // namespace

System::System(SystemOptions options)
    : options_(with_event_columns(with_module_limits(std::move(options)))),
      info_(options_.physics->info()),
      definitions_(options_, info_) {
  for (auto& definition : definitions_.all) {
    auto& used = columns_.at(static_cast<size_t>(definition.home));
    definition.offset = std::exchange(used, used + definition.size);
  }
  rhs_needs_ = with_role_for_states(Role::AddedRate);
  for (const auto& parameter : info_.parameters) rhs_needs_.push_back(parameter.name);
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

/// Evaluates everything once, so that a size that does not fit is found here and not in a solver.
void System::find_sizes() {
  const auto ones = [&](Home home) { return at::ones({2, columns(home)}, at::kDouble); };
  const Point point{ones(Home::Time), ones(Home::State), ones(Home::Fitted), ones(Home::Fixed),
                    ones(Home::Input)};
  std::vector<Tensor> known;
  for (auto& definition : definitions_.all) {
    blaming(definition.binding.place, "'" + definition.name + "'",
            [&] { known.push_back(evaluate(definition, known, point, {})); });
    definition.size = known.back().size(1);
  }
  blaming(options_.place, "the physics", [&] {
    const auto rate = options_.physics->rhs(point.time.squeeze(1), point.state, parameters(known));
    require(rate.sizes() == point.state.sizes(), "its rhs must be [batch, {}], like the state",
            states());
  });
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
  for (const auto need : definitions_[term].needs)
    std::ranges::copy(definitions_.all[need].column_names(), std::back_inserter(names));
  return names;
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
    if (needed[i++] && definition.home == home && definition.binding.as<Formula>() == nullptr)
      return true;
  }
  return false;
}

Tensor System::evaluate(const Definition& definition, const std::vector<Tensor>& known,
                        const Point& point, const Networks& networks) const {
  const auto batch = point.fixed.size(0);
  if (const auto* formula = definition.binding.as<Formula>()) {
    const auto value =
        (*formula)([&](const std::string& name) { return known[definitions_.position(name)]; });
    return value.expand(
        {batch, definition.size > 0 ? definition.size : (value.dim() == 0 ? 1 : -1)});
  }
  if (const auto* network = definition.binding.as<Network>()) {
    if (!networks.call)
      return at::full({batch, definition.size}, network->offset.value_or(0), at::kDouble);
    std::vector<Tensor> inputs;
    for (const auto need : definition.needs) inputs.push_back(known[need]);
    return networks.call(definition, at::cat(inputs, 1));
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

Parameters System::parameters(const std::vector<Tensor>& known) const {
  return [this, &known](const std::string& name) {
    const auto declared = std::ranges::find(info_.parameters, name, &Quantity::name);
    require(declared != info_.parameters.end(), "the module reads '{}', which it does not declare",
            name);
    const auto& value = known[definitions_.position(name)];
    return declared->labels.empty() && !declared->any_size ? value.squeeze(1) : value;
  };
}

Tensor System::rhs(const Point& point, const Networks& networks) const {
  const auto known = evaluate(rhs_needs_, point, networks);
  auto rate = options_.physics->rhs(point.time.squeeze(1), point.state, parameters(known));
  if (options_.residual.empty()) return rate;
  return rate + gather_states(Role::AddedRate, at::zeros_like(rate), known);
}

Tensor System::residual(const Point& point, const Tensor& rate, const Networks& networks) const {
  const auto known = evaluate(rhs_needs_, point, networks);
  const auto explained = options_.residual.empty()
                             ? rate
                             : rate - gather_states(Role::AddedRate, at::zeros_like(rate), known);
  return options_.physics->residual(point.time.squeeze(1), point.state, explained,
                                    parameters(known));
}

std::string System::implausible(const Point& point, const Tensor& rate) const {
  const auto known = evaluate(rhs_needs_, point, {});
  return options_.physics->implausible(point.state, rate, parameters(known));
}

Step System::step(const Networks& networks, int64_t carry, int64_t signals,
                  std::function<Tensor(const StepInputs&)> function) const {
  auto buffers = networks.buffers;
  std::ranges::copy(options_.physics->buffers(), std::back_inserter(buffers));
  return {std::move(function),
          {carry, columns(Home::Fitted), columns(Home::Fixed), signals},
          networks.weights,
          std::move(buffers)};
}

}  // namespace odeon
