#include "odeon/core/episodes/observed_vectors.h"

#include <algorithm>

#include "odeon/core/episodes/readout.h"

namespace odeon {

void size_observed_starts(const DataOptions& data, SystemOptions& physics) {
  if (physics.physics == nullptr) return;
  const auto states = physics.physics->info().states;
  for (auto& [name, binding] : physics.states) {
    auto* start = std::get_if<FirstObserved>(&binding.source);
    if (start == nullptr || start->size) continue;
    const auto state = std::ranges::find(states, name, &Quantity::name);
    const auto observed = std::ranges::find(data.observe, name, &Observed::name);
    if (observed == data.observe.end() || (state != states.end() && !state->any_size)) continue;
    for (const auto& file : data.files) {
      if (const auto count = count_element_columns(file, observed->column, data.encoding);
          count > 1)
        start->size = std::max(start->size.value_or(1), count);
    }
  }
}

std::vector<Observed> observed_elements(const System& system,
                                        const std::vector<Observed>& observe) {
  const auto& definitions = system.definitions();
  std::vector<Observed> elements;
  for (const auto& observed : observe) {
    const ColumnSelection known(system, {observed.name}, observed.place);
    if (!definitions.contains(observed.name) || !definitions[observed.name].is_vector()) {
      elements.push_back(observed);
      continue;
    }
    for (const auto& name : definitions[observed.name].column_names()) {
      auto& element = elements.emplace_back(observed);
      element.name = name;
      element.column += name.substr(observed.name.size());
      element.pooled = true;
    }
  }
  return elements;
}

}  // namespace odeon
