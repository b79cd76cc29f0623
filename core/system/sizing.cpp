#include "odeon/core/system/sizing.h"

#include <algorithm>
#include <utility>

#include "odeon/core/formula/functions.h"

namespace odeon {
namespace {

/// Why a definition that is no formula cannot be a count; empty if it can.
std::string_view how_it_varies(const Definition& definition) {
  const auto& binding = definition.binding;
  if (definition.home == Definition::Home::State) return "is a state";
  if (definition.home == Definition::Home::Time || definition.home == Definition::Home::Input)
    return "changes with time";
  if (binding.as<Fit>() != nullptr) return "is fitted";
  if (binding.as<Network>() != nullptr) return "is learned";
  if (binding.as<LookupTable>() != nullptr) return "comes from a table";
  if (binding.as<Range>() != nullptr) return "is swept over a range";
  if (binding.as<FirstObserved>() != nullptr || definition.name == "nodes")
    return "can come from the data";
  if (binding.as<PerNode>() != nullptr || definition.name == "node")
    return "differs from node to node";
  return {};
}

/// The one length of the vectors that a network or a table reads element by element.
int64_t each_length(const Definition& term, const Definitions& definitions) {
  const Definition* longest = nullptr;
  const bool is_table = term.binding.as<LookupTable>() != nullptr;
  for (const auto need : term.needs) {
    const auto& input = definitions.all[need];
    if (input.size == 1 || input.role != Definition::Role::Value) continue;
    if (longest != nullptr && longest->size != input.size)
      term.binding.place.fail(
          "{} needs vectors of one length, but '{}' has {} elements and '{}' has {}",
          is_table ? "a table" : "a network with 'each'", longest->name, longest->size, input.name,
          input.size);
    longest = &input;
  }
  if (longest == nullptr) return std::max<int64_t>(term.size, 1);
  term.binding.place.require(
      term.size == 0 || term.size == longest->size,
      "'{}' has {} element(s), but its {} is applied to each of the {} of '{}'", term.subject,
      term.size, is_table ? "table" : "network", longest->size, longest->name);
  return longest->size;
}

}  // namespace

Sizing::Sizing(Definitions& definitions, const std::vector<bool>& wanted)
    : definitions_(definitions), values_(wanted.size()) {
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!wanted[i]) continue;
    auto& definition = definitions.all[i];
    if (definition.is_each() || definition.binding.as<LookupTable>() != nullptr)
      definition.size = each_length(definition, definitions);
    if (const auto* formula = definition.binding.as<Formula>()) {
      values_[i] = formula_value(definition, *formula);
    } else if (how_it_varies(definition).empty()) {
      values_[i] = to_tensor(definition.binding.as<Constant>()->value).expand({kBatch, -1});
    } else {
      values_[i] = at::ones({kBatch, definition.size}, at::kDouble);
    }
  }
}

Tensor Sizing::formula_value(Definition& definition, const Formula& formula) {
  auto shaped = formula.shaped(shapes());
  const auto value =
      shaped([&](const std::string& name) { return values_[definitions_.position(name)]; });
  if (definition.size == 0) definition.size = length_of(value);
  if (length_of(value) != 1 && length_of(value) != definition.size) {
    shaped.fail(fmt::format("the result has {} elements, but '{}' has {}{}", length_of(value),
                            definition.subject, definition.size,
                            definition.role == Definition::Role::Constraint
                                ? "; give it a first guess of that size under 'states'"
                                : ""));
  }
  definition.binding.rows = shaped.rows();
  definition.binding.source = std::move(shaped);
  return value.expand({kBatch, definition.size});
}

Shapes Sizing::shapes() {
  return {[this](const std::string& name) { return constant(name); },
          [this](const std::string& name) {
            const auto& definition = definitions_[name];
            const auto rows = definition.binding.rows;
            return rows > 0 && definition.size % rows == 0 ? rows : 0;
          }};
}

Tensor Sizing::constant(const std::string& name) {
  if (std::ranges::contains(counted_, name)) return values_[definitions_.position(name)];
  const auto needed = definitions_.needed_by({name});
  for (size_t i = 0; const auto& definition : definitions_.all) {
    if (!needed[i++] || definition.binding.as<Formula>() != nullptr) continue;
    require(how_it_varies(definition).empty(),
            "a count, an index or a shift must be constant, but {}'{}' {}",
            definition.name == name ? "" : fmt::format("'{}' varies, since ", name),
            definition.name, how_it_varies(definition));
  }
  counted_.push_back(name);
  return values_[definitions_.position(name)];
}

std::vector<std::string> Sizing::counted() const {
  const auto needed = definitions_.needed_by(counted_);
  std::vector<std::string> names;
  for (size_t i = 0; const auto& definition : definitions_.all) {
    if (needed[i++]) names.push_back(definition.name);
  }
  return names;
}

PhysicsInfo sized_info(const SystemOptions& options) {
  auto info = options.physics->info();
  for (const auto& [name, binding] : options.algebraic) {
    binding.place.require(is_variable_name(name), "'{}' cannot be a name in formulas",
                          excerpt(name));
    info.states.push_back(
        {.name = name, .any_size = true, .place = binding.place, .algebraic = true});
  }
  std::vector<std::string> initials;
  for (const auto& state : info.states) {
    if (state.any_size) initials.push_back(with_role(Definition::Role::Initial, state.name));
  }
  if (initials.empty()) return info;

  Definitions definitions(options, info);
  for (const auto& name : initials) {
    const auto needed = definitions.needed_by({name});
    for (size_t i = 0; const auto& other : definitions.all) {
      definitions[name].binding.place.require(
          !needed[i++] || other.home != Definition::Home::State,
          "an initial state or a limit cannot depend on a state or a network");
    }
  }
  const Sizing sizing(definitions, definitions.needed_by(initials));
  for (auto& state : info.states) {
    if (!std::exchange(state.any_size, false)) continue;
    const auto size = definitions[with_role(Definition::Role::Initial, state.name)].size;
    state.labels.clear();
    for (int64_t i = 0; size > 1 && i < size; ++i) state.labels.push_back(std::to_string(i));
  }
  return info;
}

}  // namespace odeon
