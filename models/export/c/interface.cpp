#include "odeon/models/export/c/interface.h"

#include <algorithm>

#include "odeon/models/export/c/c_text.h"
#include "odeon/models/export/exportable.h"

namespace odeon::c_export {
namespace {

std::string unit_of(const System& system, const std::string& name) {
  for (const auto* quantities : {&system.info().states, &system.info().parameters}) {
    const auto found = std::ranges::find(*quantities, name, &Quantity::name);
    if (found != quantities->end()) return found->unit;
  }
  return "";
}

void add_elements(const System& system, const std::string& name,
                  std::vector<Interface::Entry>& entries) {
  const auto unit = unit_of(system, name);
  for (const auto& column : system.definitions()[name].column_names())
    entries.push_back({column, unit});
}

bool is_constant(const Definition& definition) {
  return definition.home == System::Home::Fitted || definition.home == System::Home::Fixed;
}

int place_of(const System& system, const Definition& constant, int64_t element) {
  const bool is_fixed = constant.home == System::Home::Fixed;
  return static_cast<int>((is_fixed ? system.columns(System::Home::Fitted) : 0) + constant.offset +
                          element);
}

}  // namespace

Interface::Interface(const Problem& problem) : episodes(first_episodes(*problem.outputs)) {
  const auto& system = *problem.system;
  for (const auto& episode : episodes->episodes)
    nodes.push_back({episodes->nodes->at(episode.node).name});
  for (const auto& name : system.state_names()) add_elements(system, name, states);
  for (const auto& [name, binding] : system.options().outputs) add_elements(system, name, outputs);
  add_inputs(system);
  add_parameters(system);
  add_starts(system);
}

void Interface::add_inputs(const System& system) {
  for (const auto* definition : system.bound<Column>()) {
    const auto& column = *definition->binding.as<Column>();
    // The times and the values of a column of events come from one input.
    const bool is_measured = column.use == ColumnUse::Measured;
    const auto& name = is_measured ? definition->name : column.name;
    const auto position = std::ranges::find(inputs, name, &Entry::name) - inputs.begin();
    if (position == std::ssize(inputs))
      inputs.push_back({name, is_measured ? unit_of(system, name) : ""});
    if (definition->is_cubic_column()) inputs.push_back({name + " slope"});
    columns.emplace_back(definition, static_cast<int>(position));
  }
}

void Interface::add_parameters(const System& system) {
  for (const auto& definition : system.definitions().all) {
    const auto& name = definition.name;
    // A size or an index is part of the code, and the node is chosen at the start.
    const bool is_built_in = std::ranges::contains(system.structural_parameters(), name) ||
                             name == "node" || name == "nodes";
    if (definition.role != System::Role::Value || !is_constant(definition) || is_built_in) continue;
    add_elements(system, name, parameters);
    for (int64_t i = 0; i < definition.size; ++i)
      parameter_places.push_back(place_of(system, definition, i));
  }
}

void Interface::add_starts(const System& system) {
  const auto& definitions = system.definitions();
  start_places.assign(system.states(), -1);
  for (const auto& start : definitions.all) {
    if (start.role != System::Role::Initial || !is_read(system, start)) continue;
    for (int64_t i = 0; i < start.size; ++i)
      start_places[definitions[start.subject].offset + i] = place_of(system, start, i);
  }
}

std::vector<std::pair<std::string, const std::vector<Interface::Entry>*>> Interface::lists() const {
  return {{"STATE", &states},
          {"OUTPUT", &outputs},
          {"INPUT", &inputs},
          {"PARAMETER", &parameters},
          {"NODE", &nodes}};
}

std::string Interface::index_declarations() const {
  std::string text;
  for (const auto& [kind, entries] : lists()) {
    std::vector<std::string> names;
    for (const auto& entry : *entries) names.push_back(entry.name);
    text += "\nenum {\n";
    for (size_t i = 0; const auto& word : identifiers(names)) {
      const auto& [name, unit] = (*entries)[i++];
      auto remark = word == name ? "" : " " + string_literal(name);
      if (!unit.empty()) remark += " in " + string_literal(unit);
      text += fmt::format("  MODEL({}_{}),{}\n", kind, word,
                          remark.empty() ? "" : fmt::format(" /*{} */", remark));
    }
    text += fmt::format("  MODEL({}S)\n}};\n", kind);
  }
  return text;
}

std::string Interface::name_definitions() const {
  std::string text;
  for (const auto& [kind, entries] : lists()) {
    std::vector<std::string> items;
    for (const auto& entry : *entries) items.push_back(string_literal(entry.name));
    items.emplace_back("0");
    text +=
        fmt::format("const char *const MODEL({}_names)[] = {};\n", lower_case(kind), braced(items));
  }
  return text;
}

}  // namespace odeon::c_export
