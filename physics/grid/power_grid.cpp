#include "odeon/physics/grid/power_grid.h"

#include "odeon/physics/swing/multi_machine.h"

namespace odeon {
namespace {

/// Every step multiplies by the matrices of all faults.
constexpr size_t kMostListedFaults = 32;

/// Without a model, the defaults that a case gives are NaN.
PhysicsInfo grid_info(const grid::ClassicalModel* model) {
  using Model = grid::ClassicalModel;
  const auto names = model == nullptr ? std::vector<std::string>{} : model->names;
  const auto from_case = [&](const char* name, const char* unit, const std::string& description,
                             const std::vector<double> Model::* values) {
    return Quantity{name, unit, description,
                    model == nullptr ? std::vector<double>{NAN} : model->*values, names};
  };
  return {.summary = "The classical machines of a PSS/E or MATPOWER case, with t in seconds",
          .states = {from_case("delta", "rad", "rotor angles", &Model::angle),
                     {"omega", "pu", "speeds", {1}, names}},
          .parameters = {from_case("inertia", "s", "inertia constants H; 0 for an infinite bus",
                                   &Model::inertia),
                         from_case("damping", "pu", "damping coefficients D", &Model::damping),
                         from_case("p_mech", "pu", "mechanical powers", &Model::p_mech),
                         from_case("emf", "pu", "internal voltages E", &Model::emf),
                         {"fault", "position", "which of physics.faults, from 1; 0 for none", {1}},
                         {"fault_start", "s", "when the fault starts", {0.1}},
                         {"duration", "s", "how long the fault lasts", {0.1}}}};
}

grid::Fault read_fault(const Setting& block, const grid::Case& power_case) {
  grid::Fault fault{power_case.find_bus(block["bus"].as<int64_t>(), block.place())};
  if (!block["trip"].given()) return fault;
  const auto trip = block["trip"].items();
  block.place().require(trip.size() == 2 || trip.size() == 3,
                        "'trip' must be [from, to] or [from, to, circuit]");
  fault.opened =
      power_case.find_branch(trip[0].as<int64_t>(), trip[1].as<int64_t>(),
                             trip.size() == 3 ? trip[2].as<std::string>() : "1", block.place());
  return fault;
}

}  // namespace

PowerGrid::PowerGrid(const grid::ClassicalModel& model, const std::vector<grid::Fault>& faults) {
  adopt(model, faults);
}

PowerGrid::PowerGrid(const Setting& block) : info_(grid_info(nullptr)) {
  if (block.keys().empty()) return;
  grid::ModelOptions options;
  read_options(block, options);
  const auto listed = block["faults"];
  const auto case_file = block["case"].as<std::filesystem::path>();
  const grid::ClassicalModel model(case_file, block["machines"].as<std::filesystem::path>(),
                                   options);
  std::vector<grid::Fault> faults;
  for (const auto& item : listed.given() ? listed.items() : std::vector<Setting>{})
    faults.push_back(read_fault(item, model.grid));
  listed.place().require(faults.size() <= kMostListedFaults,
                         "'faults' lists at most {}; odeon screen takes any number",
                         kMostListedFaults);
  for (const auto& note : model.grid.notes) warn(note);
  adopt(model, faults);
}

void PowerGrid::adopt(const grid::ClassicalModel& model, const std::vector<grid::Fault>& faults) {
  info_ = grid_info(&model);
  frequency_ = model.grid.frequency;
  admittances_ = {real_form(model.reduce())};
  for (const auto& fault : faults) {
    admittances_.push_back(real_form(model.reduce(fault.bus)));
    admittances_.push_back(real_form(model.reduce({}, fault.opened)));
  }
}

Tensor PowerGrid::rhs(const Tensor& time, const Tensor& state, const Parameters& parameters) const {
  const auto column = [&](const char* name) { return parameters(name).unsqueeze(1); };
  const auto currents = [&](const Tensor& voltages) {
    const auto started = time.unsqueeze(1) >= column("fault_start");
    const auto cleared = time.unsqueeze(1) >= column("fault_start") + column("duration");
    auto current = at::linear(voltages, admittances_[0]);
    for (int64_t fault = 1; 2 * fault < std::ssize(admittances_); ++fault) {
      current = at::where(started & (column("fault") == fault),
                          at::where(cleared, at::linear(voltages, admittances_[2 * fault]),
                                    at::linear(voltages, admittances_[2 * fault - 1])),
                          current);
    }
    return current;
  };
  const auto count = state.size(1) / 2;
  const double synchronous = 2 * std::numbers::pi * frequency_;
  const auto rates = machine_rates(
      at::cat({state.narrow(1, 0, count), synchronous * (state.narrow(1, count, count) - 1)}, 1),
      {parameters("inertia"), parameters("damping") / synchronous,
       at::full({}, frequency_, at::kDouble), parameters("p_mech"), parameters("emf")},
      currents);
  return at::cat({rates.narrow(1, 0, count), rates.narrow(1, count, count) / synchronous}, 1);
}

Tensor real_form(const std::vector<grid::Complex>& admittance) {
  const auto count = std::llround(std::sqrt(admittance.size()));
  std::vector<double> parts;
  for (const auto value : admittance) parts.insert(parts.end(), {value.real(), value.imag()});
  const auto both = to_tensor(parts, {count, count, 2}).unbind(2);
  return at::cat({at::cat({both[0], -both[1]}, 1), at::cat({both[1], both[0]}, 1)});
}

}  // namespace odeon
