#include "odeon/core/system/completed_options.h"

#include <algorithm>
#include <ranges>

#include "odeon/core/system/definitions.h"

namespace odeon {
namespace {

PhysicsInfo checked_info(const SystemOptions& options) {
  options.place.require(options.physics != nullptr,
                        "'physics' needs one of module, plugin or equations");
  auto info = options.physics->info();
  options.place.require(!info.states.empty(), "the physics has no states");
  return info;
}

/// Adds the module's outputs, stops and limits, unless the options have some of those names.
SystemOptions with_module_formulas(SystemOptions options) {
  const auto info = checked_info(options);
  for (const auto& output : std::views::reverse(info.outputs)) {
    if (!std::ranges::contains(options.outputs, output.name, &Bindings::value_type::first))
      options.outputs.emplace(options.outputs.begin(), output.name,
                              default_binding(output, options.place));
  }
  for (const auto& [name, falls] : info.stops) {
    if (!std::ranges::contains(options.events, name, &Event::name))
      options.events.push_back({.falls = Formula(falls, options.place),
                                .stop = true,
                                .name = name,
                                .place = options.place});
  }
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

}  // namespace

SystemOptions completed(SystemOptions options) {
  return with_event_columns(with_module_formulas(std::move(options)));
}

}  // namespace odeon
