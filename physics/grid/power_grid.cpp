#include "odeon/physics/grid/power_grid.h"

#include <algorithm>
#include <set>

#include "odeon/core/system/binding.h"
#include "odeon/physics/grid/grid_info.h"
#include "odeon/physics/swing/multi_machine.h"

namespace odeon {
namespace {

/// Every step multiplies by the matrices of all faults.
constexpr size_t kMostListedFaults = 32;
constexpr size_t kMostBusesOfASmallCase = 200;

grid::Disturbance read_disturbance(const Setting& block, const grid::Case& power_case) {
  const auto place = block.place();
  grid::Disturbance changes;
  if (block["bus"].given())
    changes.faulted = power_case.find_bus(block["bus"].as<int64_t>(), place);
  if (const auto load = block["load"]; load.given()) {
    double active = 0;
    double reactive = 0;
    load["mw"].read(active);
    load["mvar"].read(reactive);
    changes.load_step = {power_case.find_bus(load["bus"].as<int64_t>(), place),
                         grid::Complex(active, reactive) / power_case.base_mva};
  }
  if (block["trip"].given()) {
    const auto trip = block["trip"].items();
    place.require(trip.size() == 2 || trip.size() == 3,
                  "'trip' must be [from, to] or [from, to, circuit]");
    changes.opened =
        power_case.find_branch(trip[0].as<int64_t>(), trip[1].as<int64_t>(),
                               trip.size() == 3 ? trip[2].as<std::string>() : "1", place);
  }
  place.require(changes.faulted || changes.opened || changes.load_step,
                "each of 'faults' needs a bus, a trip or a load");
  return changes;
}

void read_load_shares(const Setting& block, PowerGridOptions& options) {
  if (!block.given()) return;
  for (const auto& [key, shares] :
       {std::pair("current", &options.load_current), std::pair("power", &options.load_power)}) {
    block[key].read(*shares);
    if (shares->size() == 1) shares->push_back(shares->front());
    block.place().require(shares->size() == 2, "loads.{} must be one share, or [P, Q]", key);
  }
  for (size_t i = 0; i < 2; ++i) {
    const double current = options.load_current[i];
    const double power = options.load_power[i];
    block.place().require(current >= 0 && power >= 0 && current + power <= 1 + 1e-12,
                          "loads.current and loads.power are shares, from 0 to 1 together");
  }
}

PowerGridOptions read_grid_options(const Setting& block, const grid::Case& power_case) {
  PowerGridOptions options;
  const auto listed = block["faults"];
  for (const auto& item : listed.given() ? listed.items() : std::vector<Setting>{})
    options.faults.push_back(read_disturbance(item, power_case));
  listed.place().require(options.faults.size() <= kMostListedFaults,
                         "'faults' lists at most {}; odeon screen takes any number",
                         kMostListedFaults);
  read_load_shares(block["loads"], options);
  if (const auto buses = block["buses"]; buses.given()) {
    std::set<size_t> chosen;
    for (const auto& item : buses.items())
      chosen.insert(power_case.find_bus(item.as<int64_t>(), item.place()));
    options.buses.emplace(chosen.begin(), chosen.end());
  }
  block["pmu"].read(options.pmu);
  block["keep_equilibrium"].read(options.keep_equilibrium);
  if (!block.has("parameters")) return options;
  for (const auto& [name, entry] : block["parameters"].entries()) {
    const auto binding = read_binding(entry);
    auto& value = options.bound[name];
    if (const auto* constant = binding.as<Constant>()) value = constant->value;
    if (const auto* fit = binding.as<Fit>()) value = fit->start;
  }
  return options;
}

std::vector<size_t> dynamic_loads_of(const grid::DynamicModel& model,
                                     const PowerGridOptions& options) {
  std::vector<size_t> buses;
  if (std::ranges::max(options.load_current) == 0 && std::ranges::max(options.load_power) == 0 &&
      !options.bound.contains("load_current") && !options.bound.contains("load_power"))
    return buses;
  for (size_t bus = 0; bus < model.loads.size(); ++bus) {
    const auto steps_here = [&](const grid::Disturbance& changes) {
      return changes.load_step && changes.load_step->bus == bus;
    };
    if (model.loads[bus] != 0.0 || std::ranges::any_of(options.faults, steps_here))
      buses.push_back(bus);
  }
  model.grid.place.require(std::ssize(buses) + std::ssize(model.machines) <= kMostMachines,
                           "has {} buses with loads; unless those are impedances, they and the "
                           "machines are at most {} together",
                           buses.size(), kMostMachines);
  return buses;
}

std::vector<size_t> watched_buses_of(const grid::DynamicModel& model,
                                     const PowerGridOptions& options) {
  if (!options.pmu) return {};
  if (options.buses) return *options.buses;
  std::set<size_t> buses;
  for (const auto& machine : model.machines) buses.insert(machine.bus);
  const auto count = model.grid.buses.size();
  for (size_t bus = 0; count <= kMostBusesOfASmallCase && bus < count; ++bus) buses.insert(bus);
  return {buses.begin(), buses.end()};
}

}  // namespace

PowerGrid::PowerGrid(std::shared_ptr<const grid::GridParts> parts, PowerGridOptions options)
    : parts_(std::move(parts)), options_(std::move(options)), info_(grid_info(parts_, options_)) {}

PowerGrid::PowerGrid(const Setting& block) : PowerGrid(nullptr, {}) {
  if (block.keys().empty()) return;
  grid::ModelOptions model_options;
  read_options(block, model_options);
  const auto case_file = block["case"].as<std::filesystem::path>();
  const auto model = std::make_shared<grid::DynamicModel>(
      case_file, block["machines"].as<std::filesystem::path>(), model_options);
  options_ = read_grid_options(block, model->grid);
  const auto parts = std::make_shared<grid::GridParts>(model, grid::Plants(*model, options_.bound),
                                                       dynamic_loads_of(*model, options_),
                                                       watched_buses_of(*model, options_));
  if (const auto& violations = parts->plants.violations; !violations.empty()) {
    model->grid.notes.push_back(
        fmt::format("{} value(s) start beyond their limits, which are widened: {}",
                    violations.size(), grid::some_of(violations)));
  }
  for (const auto& note : model->grid.notes) warn(note);
  parts->add_network({});
  for (const auto& changes : options_.faults) {
    parts->add_network(changes.during());
    parts->add_network(changes.after());
  }
  parts_ = parts;
  info_ = grid_info(parts_, options_);
}

Tensor PowerGrid::rhs(const Tensor& time, const Tensor& state, const Parameters& parameters) const {
  std::map<std::string, Tensor> own{{"t", time.unsqueeze(1)}};
  for (int64_t offset = 0; const auto& quantity : info_.states)
    own[quantity.name] =
        state.narrow(1, std::exchange(offset, offset + quantity.size()), quantity.size());
  const auto values = [&](const std::string& name) {
    const auto value = own.contains(name) ? own.at(name) : parameters(name);
    return value.dim() == 1 ? value.unsqueeze(1) : value;
  };
  grid::GridEquations equations(*parts_, values, false);
  std::vector<Tensor> rates;
  for (const auto& quantity : info_.states) rates.push_back(equations.rate_of(quantity.name));
  return at::cat(rates, 1);
}

std::vector<Tensor> PowerGrid::buffers() const {
  std::vector<Tensor> tensors;
  for (const auto& each : parts_->networks)
    std::ranges::copy(each.all(), std::back_inserter(tensors));
  return tensors;
}

std::shared_ptr<PowerGrid> PowerGrid::with_held_network() const {
  auto parts = std::make_shared<grid::GridParts>(*parts_);
  parts->networks = {parts_->networks[0], network({})};
  parts->is_held = true;
  return std::make_shared<PowerGrid>(parts, options_);
}

grid::NetworkTensors PowerGrid::network(const grid::Disturbance& changes) const {
  return {model(), changes, parts_->dynamic_loads, parts_->watched};
}

void PowerGrid::hold(const grid::NetworkTensors& network) {
  const auto sources = network.all();
  for (size_t i = 0; const auto& target : parts_->networks[1].all()) target.copy_(sources[i++]);
}

}  // namespace odeon
