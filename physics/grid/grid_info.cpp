#include "odeon/physics/grid/grid_info.h"

#include <algorithm>

namespace odeon::grid {
namespace {

using SharedParts = std::shared_ptr<const GridParts>;
using Names = std::vector<std::string>;

void add_names(Names& names, const std::vector<Quantity>& quantities) {
  std::ranges::transform(quantities, std::back_inserter(names), &Quantity::name);
}

Names bus_labels(const GridParts& parts, const std::vector<size_t>& buses) {
  Names labels;
  for (const auto bus : buses)
    labels.push_back(std::to_string(parts.model->grid.buses[bus].number));
  return labels;
}

Quantity complex_variable(const std::string& name, const std::string& description,
                          const Names& labels) {
  Quantity variable{name, "pu", description, {0}};
  for (const auto* part : {"re", "im"}) {
    for (const auto& label : labels) variable.labels.push_back(fmt::format("{}_{}", part, label));
  }
  variable.algebraic = true;
  return variable;
}

void add_plant_states(const SharedParts& parts, PhysicsInfo& info) {
  const auto& plants = parts->plants;
  Names reads{"fault_start"};
  add_names(reads, plants.parameters());
  const auto at_rest = [&](const std::string& name) -> Computation {
    return {reads, [parts, name](const NamedValues& values) {
              return PlantsAtPoint(parts->plants, values, values("fault_start").size(0))
                  .rest_state(name);
            }};
  };
  if (plants.has_windings() || plants.has_free_reactance())
    info.states[0].computed = at_rest("delta");
  for (auto& state : plants.states()) {
    state.computed = at_rest(state.name);
    info.states.push_back(std::move(state));
  }
  if (plants.has_free_reactance()) {
    info.states.push_back(
        complex_variable(kReactanceDrop, "the voltage across what is added to the file's reactance",
                         parts->model->names));
  }
  if (!parts->dynamic_loads.empty()) {
    info.states.push_back(complex_variable(kLoadCurrent, "what loads draw beyond their admittances",
                                           bus_labels(*parts, parts->dynamic_loads)));
  }
}

void add_plant_parameters(const GridParts& parts, const PowerGridOptions& options,
                          PhysicsInfo& info) {
  auto& all = info.parameters;
  std::ranges::copy(parts.plants.parameters(), std::back_inserter(all));
  if (parts.plants.has_windings()) {
    all.push_back(
        {"v_ref_change", "pu", "added to the exciters' set points", {0}, parts.model->names});
    all.push_back({"efd_change", "pu", "added to the field voltages", {0}, parts.model->names});
  }
  if (parts.dynamic_loads.empty()) return;
  all.push_back(
      {"load_current", "", "shares of constant current", options.load_current, {"p", "q"}});
  all.push_back({"load_power", "", "shares of constant power", options.load_power, {"p", "q"}});
}

/// An output reads no more than it must, since a learned term that it reads cannot read it.
void add_outputs(const SharedParts& parts, PhysicsInfo& info) {
  Names of_network{"t", "fault", "fault_start", "duration", "delta"};
  Names of_controls{"t"};
  Names of_turbines;
  if (parts) {
    add_names(of_network, parts->plants.parameters(true));
    add_names(of_network, parts->plants.states(true));
    for (const auto& state : info.states) {
      if (state.algebraic) of_network.push_back(state.name);
    }
    add_names(of_controls, info.states);
    add_names(of_controls, info.parameters);
    std::erase_if(of_controls, [](const std::string& name) {
      return name == "inertia" || name == "damping" || name == "p_mech";
    });
    of_turbines = of_controls;
    of_turbines.emplace_back("p_mech");
  }
  const auto buses = parts ? bus_labels(*parts, parts->watched) : Names{};
  const auto machines = parts ? parts->model->names : Names{};
  const auto add = [&](Quantity output, const Names& reads, auto value) {
    if (parts && output.labels.empty()) return;
    output.computed = {reads, [parts, value](const NamedValues& values) {
                         GridEquations equations(*parts, values, true);
                         return std::invoke(value, equations);
                       }};
    info.outputs.push_back(std::move(output));
  };
  add({"bus_voltage", "pu", "voltage magnitudes", {}, buses}, of_network,
      &GridEquations::bus_voltage);
  add({"bus_angle", "rad", "voltage angles", {}, buses}, of_network, &GridEquations::bus_angle);
  add({"bus_frequency", "Hz", "from the angles' rates", {}, buses}, of_controls,
      &GridEquations::bus_frequency);
  add({"p_gen", "pu", "active powers at the terminals", {}, machines}, of_network,
      [](const GridEquations& equations) { return equations.generation().re; });
  add({"q_gen", "pu", "reactive powers at the terminals", {}, machines}, of_network,
      [](const GridEquations& equations) { return equations.generation().im; });
  if (parts && !parts->plants.has_windings()) return;
  add({"efd", "pu", "field voltages", {}, machines}, of_controls, &GridEquations::field_voltage);
  add({"p_turbine", "pu", "mechanical powers, as governed", {}, machines}, of_turbines,
      &GridEquations::turbine_power);
}

}  // namespace

PhysicsInfo grid_info(const SharedParts& parts, const PowerGridOptions& options) {
  const auto names = parts ? parts->model->names : Names{};
  const auto from_case = [&](const char* name, const char* unit, const std::string& description,
                             const std::vector<double> DynamicModel::* values) {
    return Quantity{name, unit, description,
                    parts ? *parts->model.*values : std::vector<double>{NAN}, names};
  };
  PhysicsInfo info{
      .summary = "The machines and controls of a PSS/E or MATPOWER case, with t in seconds",
      .states = {from_case("delta", "rad", "rotor angles", &DynamicModel::angle),
                 {"omega", "pu", "speeds", {1}, names}},
      .parameters = {from_case("inertia", "s", "inertia constants H; 0 for an infinite bus",
                               &DynamicModel::inertia),
                     from_case("damping", "pu", "damping coefficients D", &DynamicModel::damping),
                     from_case("p_mech", "pu", "mechanical powers", &DynamicModel::p_mech),
                     {"fault", "position", "which of physics.faults, from 1; 0 for none", {1}},
                     {"fault_start", "s", "when the fault starts", {0.1}},
                     {"duration", "s", "how long the fault lasts", {0.1}}}};
  // Its fastest lags keep steps far shorter than any stay at a limit that matters.
  info.has_narrow_bends = false;
  if (parts) {
    add_plant_states(parts, info);
    add_plant_parameters(*parts, options, info);
  }
  if (options.pmu) add_outputs(parts, info);
  if (options.keep_equilibrium) info.equilibrium = {{"fault", kNeverDisturbed}};
  return info;
}

}  // namespace odeon::grid
