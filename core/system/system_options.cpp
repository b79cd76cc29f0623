#include "odeon/core/system/system_options.h"

#include <algorithm>

namespace odeon {
namespace {

Binding formula_binding(const Setting& setting) { return {read_formula(setting), setting.place()}; }

void read_into(const Setting& block, Bindings& bindings, Binding (*read)(const Setting&)) {
  const auto earlier = std::ssize(bindings);
  for (const auto& [name, setting] : block.entries()) {
    const auto end = bindings.begin() + earlier;
    const auto found = std::ranges::find(bindings.begin(), end, name, &Bindings::value_type::first);
    if (found == end) {
      bindings.emplace_back(name, read(setting));
    } else {
      found->second = read(setting);
    }
  }
}

}  // namespace

void read_bindings(const Setting& block, SystemOptions& options) {
  read_into(block["states"], options.states, read_binding);
  read_into(block["parameters"], options.parameters, read_binding);
  read_into(block["residual"], options.residual, read_binding);
}

void read_options(const Setting& block, SystemOptions& options) {
  options.place = block.place();
  block["nodes"].read(options.nodes);
  read_bindings(block, options);
  read_into(block["outputs"], options.outputs, formula_binding);
  read_into(block["algebraic"], options.algebraic, formula_binding);
  for (const auto& [state, limits] : block["limits"].entries()) {
    if (limits["min"].given()) options.min.emplace_back(state, formula_binding(limits["min"]));
    if (limits["max"].given()) options.max.emplace_back(state, formula_binding(limits["max"]));
  }
  if (!block["events"].given()) return;
  for (const auto& event : block["events"].items()) options.events.push_back(read_event(event));
}

}  // namespace odeon
