#include "odeon/physics/grid/converter_control.h"

#include <utility>

#include "odeon/physics/grid/power_flow.h"

namespace odeon::grid {
namespace {

/// No file gives a converter's reactive power. With this rating it takes any change from the
/// file's powers first, so that the generators at its bus keep theirs.
constexpr double kConverterRating = 1e9;

}  // namespace

void settle_converters(Case& grid) {
  if (grid.converters.empty()) return;
  auto converters = std::exchange(grid.converters, {});
  auto controlled = grid;
  for (auto& converter : converters) {
    converter.rating = kConverterRating;
    // A bus has one controller and one set point, so a converter follows those that came before.
    for (const auto& other : controlled.generators) {
      if (!other.held_bus || (grid.has_reactive_limits && other.q_min == other.q_max)) continue;
      if (other.bus == converter.bus) converter.held_bus = other.held_bus;
      if (other.held_bus == converter.held_bus) converter.set_point = other.set_point;
    }
    controlled.generators.push_back(converter);
  }
  try {
    const auto flow = solve_power_flow(controlled);
    for (auto g = grid.generators.size(); g < flow.generation.size(); ++g)
      grid.buses[controlled.generators[g].bus].power -= Complex(0, flow.generation[g].imag());
  } catch (const NumericalError&) {
    grid.notes.emplace_back(
        "the DC converters hold no voltage, since no power flow was found in which they do");
  }
}

}  // namespace odeon::grid
