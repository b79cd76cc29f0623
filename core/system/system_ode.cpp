#include "odeon/core/system/system_ode.h"

namespace odeon {
namespace {

using SharedSystem = std::shared_ptr<const System>;

Limits limits_of(const SharedSystem& system, Definition::Role role, double otherwise) {
  Limits limits{.bounds = [=](const Point& at) {
    return system->for_states(role, at::full_like(at.state, otherwise), at, {});
  }};
  for (const auto& name : system->with_role_for_states(role)) {
    const auto& state = system->definitions()[system->definitions()[name].subject];
    for (int64_t i = 0; i < state.size; ++i) limits.states.push_back(state.offset + i);
  }
  return limits;
}

/// Each element of a vector condition resets its own element of the states of that size.
std::vector<int64_t> columns_of_states(const System& system, int64_t columns) {
  std::vector<int64_t> found;
  for (const auto& state : system.info().states) {
    for (int64_t i = 0; i < state.size(); ++i)
      found.push_back(state.size() == columns ? i : OdeEvent::kAnyColumn);
  }
  return found;
}

OdeEvent event_of(const SharedSystem& system, const Networks& networks, size_t number) {
  const auto& event = system->options().events[number];
  const auto& [triggers, period] = system->definitions().events[number];
  const auto field = [&](const std::vector<std::string>& names, double sign = 1) -> OdeFunction {
    return [=](const Point& at) { return sign * system->values(names, at, networks); };
  };
  OdeEvent lowered{.name = event.name.empty() ? std::to_string(number) : event.name,
                   .place = event.place,
                   .columns = 0,
                   .stops = event.stop};
  lowered.description = fmt::format("the event '{}' ({})", lowered.name, event.trigger_text());
  for (const auto& name : triggers) lowered.columns += system->definitions()[name].size;
  if (event.is_timed()) {
    lowered.times = field(triggers);
    if (!period.empty()) lowered.period = field({period});
  } else {
    lowered.condition = field(triggers, event.rises ? -1 : 1);
    if (lowered.columns > 1) lowered.column_of_state = columns_of_states(*system, lowered.columns);
  }
  if (!event.set.empty()) {
    lowered.reset = [=](const Point& at) {
      return system->for_states(Definition::Role::Reset, at.state, at, networks, number);
    };
  }
  return lowered;
}

/// Formulas are the user's, and may bend in any way.
bool may_bend_narrowly(const System& system) {
  if (system.info().has_narrow_bends) return true;
  const auto read = system.definitions().needed_by(system.rhs_needs());
  for (size_t i = 0; const auto& definition : system.definitions().all) {
    const auto* formula = definition.binding.as<Formula>();
    if (read[i++] && formula != nullptr && !formula->is_code() &&
        system.depends_on({definition.name}, System::Home::State))
      return true;
  }
  return false;
}

}  // namespace

Ode ode_of(const SharedSystem& system, const Networks& networks, FlowMap flow) {
  const auto signature = system->step(networks, 0, 0, {});
  Ode ode{.states = system->result_columns(),
          .fitted = signature.columns.fitted,
          .fixed = signature.columns.fixed,
          .rate = [=](const Point& at) { return system->rhs(at, networks); },
          .algebraic = system->algebraic(),
          .lower = limits_of(system, Definition::Role::Min, -INFINITY),
          .upper = limits_of(system, Definition::Role::Max, INFINITY),
          .flow = std::move(flow),
          .weights = signature.weights,
          .buffers = signature.buffers,
          .place = system->options().place,
          .has_narrow_bends = may_bend_narrowly(*system)};
  ode.states.resize(system->states());
  for (const auto& definition : system->definitions().all) {
    if (definition.home != System::Home::Input) continue;
    const auto* column = definition.binding.as<Column>();
    ode.input_is_held.insert(ode.input_is_held.end(), definition.width(),
                             column == nullptr || column->interpolate == Interpolation::Hold);
  }
  for (size_t i = 0; i < system->options().events.size(); ++i)
    ode.events.push_back(event_of(system, networks, i));
  return ode;
}

}  // namespace odeon
