#include "odeon/core/system/definitions.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <utility>

namespace odeon {
namespace {

using Home = Definition::Home;

constexpr size_t kMostDefinitions = 20'000;

std::vector<std::string> names_used_by(const Definition& definition) {
  const auto& binding = definition.binding;
  if (const auto* table = binding.as<LookupTable>()) {
    auto names = table->inputs;
    if (table->fit) names.push_back(with_role(Definition::Role::TableValues, definition.name));
    return names;
  }
  if (const auto* formula = binding.as<Formula>()) return formula->names();
  if (const auto* network = binding.as<Network>()) return network->inputs;
  return {};
}

Home home_of(const Binding& binding) {
  if (binding.as<Formula>() != nullptr || binding.as<Network>() != nullptr ||
      binding.as<LookupTable>() != nullptr)
    return Home::Computed;
  if (binding.as<Steps>() != nullptr || binding.as<Column>() != nullptr) return Home::Input;
  return binding.as<Fit>() != nullptr ? Home::Fitted : Home::Fixed;
}

/// Repeats single numbers to `size` elements, if that is known, and gives the binding's size.
int64_t broadcast_to(Binding& binding, int64_t size) {
  std::vector<Numbers*> lists;
  if (auto* constant = std::get_if<Constant>(&binding.source)) lists = {&constant->value};
  if (auto* fit = std::get_if<Fit>(&binding.source)) lists = {&fit->start};
  if (auto* per_node = std::get_if<PerNode>(&binding.source)) {
    for (auto& value : per_node->values) lists.push_back(&value);
  }
  if (auto* steps = std::get_if<Steps>(&binding.source)) {
    for (auto& value : steps->values) lists.push_back(&value);
  }
  for (auto* list : lists) {
    if (list->size() == 1 && size > 1) list->resize(size, double{list->front()});
  }
  if (!lists.empty()) return std::ssize(*lists[0]);
  if (const auto* network = binding.as<Network>())
    return network->each ? size : network->size.value_or(std::max<int64_t>(size, 1));
  if (const auto* observed = binding.as<FirstObserved>())
    return observed->size.value_or(std::max<int64_t>(size, 1));
  if (binding.as<Range>() != nullptr) return std::max<int64_t>(size, 1);
  return binding.as<Column>() != nullptr ? 1 : size;
}

const Quantity* find_quantity(const std::vector<Quantity>& quantities, const std::string& name) {
  const auto found = std::ranges::find(quantities, name, &Quantity::name);
  return found == quantities.end() ? nullptr : &*found;
}

std::vector<std::string> names_of(const std::vector<Quantity>& quantities) {
  std::vector<std::string> names;
  std::ranges::transform(quantities, std::back_inserter(names), &Quantity::name);
  return names;
}

}  // namespace

std::string with_role(Definition::Role role, std::string_view subject, size_t event) {
  constexpr std::array kPrefixes{"",       "initial:", "residual:",  "min:",       "max:",
                                 "set{}:", "event{}:", "embedding:", "algebraic:", "table:"};
  return fmt::format(fmt::runtime(kPrefixes.at(static_cast<size_t>(role))), event).append(subject);
}

std::vector<std::string> Definition::column_names() const {
  if (!is_vector()) return {name};
  std::vector<std::string> names;
  for (int64_t i = 0; i < size; ++i) {
    names.push_back(fmt::format("{}[{}]", name, labels.empty() ? std::to_string(i) : labels[i]));
  }
  return names;
}

Binding default_binding(const Quantity& quantity, const Place& place) {
  if (const auto& [reads, code] = quantity.computed; code)
    return {Formula(quantity.name, reads, code, place), place};
  if (!quantity.formula.empty()) return {Formula(quantity.formula, place), place};
  return Constant{quantity.default_value.empty() ? Numbers{0} : quantity.default_value};
}

Definitions::Definitions(const SystemOptions& options, const PhysicsInfo& info) {
  add({.name = "t", .home = Home::Time, .size = 1});
  add({.name = "node", .home = Home::Fixed, .size = 1});
  add({.name = "nodes", .home = Home::Fixed, .size = 1});
  for (const auto& state : info.states) {
    add({.name = state.name,
         .binding = {Constant{}, state.place},
         .home = Home::State,
         .size = state.size(),
         .labels = state.labels});
  }
  add_for_states(Definition::Role::Initial, options.states, info);
  for (const auto& state : info.states) {
    if (contains(with_role(Definition::Role::Initial, state.name))) continue;
    options.place.require(state.has_default() || state.algebraic,
                          "the state '{}' needs an initial value under 'states'", state.name);
    add_bound(Definition::Role::Initial, state.name, default_binding(state, options.place), &state);
  }
  add_for_states(Definition::Role::Constraint, options.algebraic, info);
  add_for_states(Definition::Role::AddedRate, options.residual, info);
  add_for_states(Definition::Role::Min, options.min, info);
  add_for_states(Definition::Role::Max, options.max, info);
  for (const auto& event : options.events) add_event(event, info);
  for (const auto& [name, binding] : options.outputs) {
    const bool is_modules = binding.as<Formula>() != nullptr && binding.as<Formula>()->is_code();
    add_bound(Definition::Role::Value, name, binding,
              is_modules ? find_quantity(info.outputs, name) : nullptr);
  }
  add_parameters(options, info);
  sort();
}

void Definitions::add(Definition definition) {
  const auto& place = definition.binding.place;
  place.require(all.size() < kMostDefinitions, "a system has at most {} named values",
                kMostDefinitions);
  place.require(positions_.try_emplace(definition.name, all.size()).second,
                "the name '{}' is taken; states, parameters and outputs share their names with t, "
                "node and nodes",
                definition.name);
  if (definition.role == Definition::Role::Value) definition.subject = definition.name;
  all.push_back(std::move(definition));
}

void Definitions::add_event(const Event& event, const PhysicsInfo& info) {
  validate(event);
  const auto number = events.size();
  auto& names = events.emplace_back();
  const Quantity scalar;
  for (const auto& binding : trigger_bindings(event)) {
    names.triggers.push_back(add_bound(Definition::Role::Trigger,
                                       std::to_string(names.triggers.size()), binding,
                                       event.every ? &scalar : nullptr, number));
  }
  if (event.every)
    names.period =
        add_bound(Definition::Role::Trigger, "every", {*event.every, event.place}, &scalar, number);
  add_for_states(Definition::Role::Reset, event.set, info, number);
}

std::string Definitions::add_bound(Definition::Role role, const std::string& subject,
                                   Binding binding, const Quantity* quantity, size_t event) {
  auto name = with_role(role, subject, event);
  validate(binding);
  const auto place = binding.place;
  place.require(role == Definition::Role::Initial || binding.as<FirstObserved>() == nullptr,
                "only an initial state can be 'observed'");
  const int64_t wanted = quantity == nullptr || quantity->any_size ? 0 : quantity->size();
  const auto size = broadcast_to(binding, wanted);
  place.require(wanted == 0 || size == wanted,
                "'{}' has {} element(s), got {}; for one value per node, write {{nodes: [...]}}",
                subject, wanted, size);
  if (auto* network = std::get_if<Network>(&binding.source)) {
    const bool has_default =
        role == Definition::Role::Value && quantity != nullptr && !quantity->default_value.empty();
    const double offset = network->offset.value_or(has_default ? quantity->default_value[0] : 0);
    network->offset = std::clamp<double>(offset, network->min.value_or(-INFINITY),
                                         network->max.value_or(INFINITY));
    if (network->embedding > 0) {
      const Fit embedding{.start = Numbers(network->embedding), .per_node = true};
      network->inputs.push_back(
          add_bound(Definition::Role::Embedding, name, {embedding, place}, nullptr));
    }
  }
  if (const auto* table = binding.as<LookupTable>(); table != nullptr && table->fit) {
    const Quantity knots{.labels = table->labels()};
    add_bound(Definition::Role::TableValues, name, {*table->fit, place}, &knots);
  }
  if (auto* range = std::get_if<Range>(&binding.source); range != nullptr && !range->value) {
    const double usual =
        quantity == nullptr || quantity->default_value.empty() ? NAN : quantity->default_value[0];
    range->value =
        usual >= range->low && usual <= range->high ? usual : (range->low + range->high) / 2;
  }
  const auto home = home_of(binding);
  add({.name = name,
       .role = role,
       .subject = subject,
       .binding = std::move(binding),
       .home = home,
       .size = size,
       .labels = quantity == nullptr ? std::vector<std::string>{} : quantity->labels});
  return name;
}

void Definitions::add_for_states(Definition::Role role, const Bindings& bindings,
                                 const PhysicsInfo& info, size_t event) {
  for (const auto& [name, binding] : bindings) {
    const auto* state = find_quantity(info.states, name);
    if (state == nullptr)
      binding.place.fail("unknown state '{}'; {}", excerpt(name),
                         suggest(name, names_of(info.states)));
    add_bound(role, name, binding, state, event);
  }
}

void Definitions::add_parameters(const SystemOptions& options, const PhysicsInfo& info) {
  for (const auto& [name, binding] : options.parameters) {
    binding.place.require(is_variable_name(name), "'{}' cannot be a name in formulas",
                          excerpt(name));
    add_bound(Definition::Role::Value, name, binding, find_quantity(info.parameters, name));
  }
  std::set<std::string> used;

  for (size_t i = 0; i < all.size() + info.parameters.size(); ++i) {
    const auto names = i < info.parameters.size() ? std::vector{info.parameters[i].name}
                                                  : names_used_by(all[i - info.parameters.size()]);
    for (const auto& name : names) {
      if (!used.insert(name).second || contains(name)) continue;
      const auto implied = std::ranges::find(options.implied, name, &Bindings::value_type::first);
      if (implied != options.implied.end())
        add_bound(Definition::Role::Value, name, implied->second,
                  find_quantity(info.parameters, name));
    }
  }
  // Otherwise a misspelt parameter would silently leave the real one at its default.
  std::vector<std::string> defaulted;
  for (const auto& parameter : info.parameters) {
    if (!contains(parameter.name) && parameter.has_default()) defaulted.push_back(parameter.name);
  }
  for (const auto& [name, binding] : options.parameters) {
    const bool is_learned = binding.as<Fit>() != nullptr || binding.as<Network>() != nullptr ||
                            contains(with_role(Definition::Role::TableValues, name));
    if (used.contains(name) || (defaulted.empty() && !is_learned)) continue;
    binding.place.fail("nothing uses the parameter '{}'; {}", name,
                       suggest(name, names_of(info.parameters)));
  }
  for (const auto& parameter : info.parameters) {
    if (contains(parameter.name)) continue;
    if (!parameter.has_default()) {
      (parameter.place.text.empty() ? options.place : parameter.place)
          .fail("'{}' has no value under 'parameters'; {}", parameter.name,
                suggest(parameter.name, variable_names()));
    }
    add_bound(Definition::Role::Value, parameter.name, default_binding(parameter, options.place),
              &parameter);
  }
}

void Definitions::sort() {
  std::vector<std::vector<size_t>> users(all.size());
  std::vector<size_t> waiting(all.size());
  std::vector<size_t> order;
  for (size_t i = 0; i < all.size(); ++i) {
    for (const auto& name : names_used_by(all[i])) {
      if (!contains(name))
        all[i].binding.place.fail("unknown name '{}'; {}", excerpt(name),
                                  suggest(name, variable_names()));
      users[position(name)].push_back(i);
      ++waiting[i];
    }
    if (waiting[i] == 0) order.push_back(i);
  }
  for (size_t next = 0; next < order.size(); ++next) {
    for (const auto user : users[order[next]]) {
      if (--waiting[user] == 0) order.push_back(user);
    }
  }
  if (order.size() < all.size()) {
    // Following unresolved names for long enough ends inside the cycle.
    size_t at =
        std::ranges::find_if(waiting, [](size_t count) { return count > 0; }) - waiting.begin();
    for (size_t hops = 0; hops < all.size(); ++hops) {
      const auto names = names_used_by(all[at]);
      at = position(*std::ranges::find_if(
          names, [&](const auto& name) { return waiting[position(name)] > 0; }));
    }
    all[at].binding.place.fail("'{}' is defined in terms of itself", all[at].name);
  }
  auto unsorted = std::exchange(all, {});
  positions_.clear();
  for (const auto i : order) {
    for (const auto& name : names_used_by(unsorted[i])) unsorted[i].needs.push_back(position(name));
    add(std::move(unsorted[i]));
  }
}

std::vector<bool> Definitions::needed_by(const std::vector<std::string>& names) const {
  std::vector<bool> needed(all.size());
  for (const auto& name : names) needed[position(name)] = true;
  for (size_t i = all.size(); i-- > 0;) {
    if (!needed[i]) continue;
    for (const auto need : all[i].needs) needed[need] = true;
  }
  return needed;
}

std::vector<std::string> Definitions::variable_names() const {
  std::vector<std::string> names;
  for (const auto& definition : all) {
    if (definition.role == Definition::Role::Value) names.push_back(definition.name);
  }
  return names;
}

}  // namespace odeon
