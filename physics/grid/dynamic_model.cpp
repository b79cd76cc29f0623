#include "odeon/physics/grid/dynamic_model.h"

#include <fmt/ranges.h>

#include <Eigen/SparseLU>
#include <algorithm>
#include <ranges>

#include "odeon/physics/grid/admittance.h"
#include "odeon/physics/swing/multi_machine.h"

namespace odeon::grid {

void read_options(const Setting& block, PowerFlowOptions& options) {
  options.place = block.place();
  block["reactive_limits"].read(options.reactive_limits);
  block["tolerance"].read(options.tolerance);
  block["max_iterations"].read(options.max_iterations);
}

void read_options(const Setting& block, ModelOptions& options) {
  options.place = block.place();
  read_options(block, options.power_flow);
  block["detail"].read(options.detail, {"full", "classical"});
  block["frequency"].read(options.frequency);
  block["unmodelled_as_load"].read(options.unmodelled_as_load);
  block["fault_impedance"].read(options.fault_impedance);
}

DynamicModel::DynamicModel(const std::filesystem::path& case_file,
                           const std::filesystem::path& machine_file, const ModelOptions& options)
    : grid(read_case(case_file)) {
  const auto& fault = options.fault_impedance;
  options.place.require(
      fault.size() == 2 && fault[0] >= 0 && std::hypot(fault[0], fault[1]) >= 1e-12,
      "fault_impedance must be [R, X] per unit, and at least 1e-12 in size");
  fault_admittance_ = 1.0 / Complex(fault[0], fault[1]);
  grid.frequency = options.frequency.value_or(grid.frequency);
  options.place.require(grid.frequency > 0, "frequency must be positive, got {}", grid.frequency);
  const auto file = read_machines(machine_file, grid, options.detail);
  const auto left_out_names = std::views::keys(file.left_out);
  const std::vector<std::string> left_out(left_out_names.begin(), left_out_names.end());
  const auto count =
      std::ranges::count_if(file.machines, [](const auto& machine) { return machine.has_value(); });
  Place{machine_file.string()}.require(
      count >= 1 && count <= kMostMachines,
      "must model from 1 to {} of the case's generators, and models {}; {}", kMostMachines, count,
      some_of(file.left_out.empty() ? file.notes : left_out));
  std::ranges::copy(file.notes, std::back_inserter(grid.notes));

  flow = solve_power_flow(grid, options.power_flow);
  note_missing(file);
  std::ranges::copy(flow.notes, std::back_inserter(grid.notes));
  for (size_t i = 0; const auto& bus : grid.buses) {
    const double magnitude = flow.magnitudes[i++];
    loads.push_back(bus.power + bus.current * magnitude);
    grounded_.push_back(std::conj(loads.back()) / (magnitude * magnitude));
  }
  std::vector<std::string> unmodelled;
  for (size_t g = 0; g < grid.generators.size(); ++g) {
    const auto& generator = grid.generators[g];
    const auto& machine = file.machines[g];
    const auto name = fmt::format("{}_{}", grid.buses[generator.bus].number, excerpt(generator.id));
    if (!machine) {
      generator.place.require(
          options.unmodelled_as_load,
          "generator {} has no GENCLS, GENROU or GENSAL data in {}{}; add some, or make it a "
          "negative load with unmodelled_as_load: true",
          name, machine_file.string(),
          file.other_models[g].empty() ? "" : ", only " + some_of(file.other_models[g]));
      grounded_[generator.bus] -=
          std::conj(flow.generation[g]) / std::norm(flow.voltage(generator.bus));
      unmodelled.push_back(name);
      continue;
    }
    add_machine(g, name, *machine);
  }
  if (!unmodelled.empty())
    grid.notes.push_back("generators taken as negative loads: " + some_of(unmodelled));
}

void DynamicModel::add_machine(size_t generator_number, std::string name, MachineData data) {
  const auto& generator = grid.generators[generator_number];
  const double ratio = generator.step_up_impedance == 0.0 ? 1 : generator.step_up_ratio;
  generator.place.require(ratio > 0, "GTAP must be positive, got {}", ratio);
  const double voltage = flow.magnitudes[generator.bus];
  const auto impedance = data.impedance + generator.step_up_impedance;
  const auto current = std::conj(flow.generation[generator_number]) / voltage * ratio;
  const auto internal = voltage / ratio + impedance * current;
  names.push_back(std::move(name));
  inertia.push_back(data.inertia);
  damping.push_back(data.damping);
  emf.push_back(std::abs(internal));
  angle.push_back(flow.angles[generator.bus] + std::arg(internal));
  p_mech.push_back((internal * std::conj(current)).real());
  machines.push_back({std::move(data), generator.bus, generator.rating, ratio,
                      1.0 / (impedance * ratio * ratio), flow.angles[generator.bus], internal,
                      current});
  grounded_[generator.bus] += machines.back().source;
}

void DynamicModel::note_missing(const MachineFile& file) {
  std::vector<std::string> parts;
  for (const auto& [name, records] : file.left_out) {
    double touched = 0;
    double total = 0;
    for (size_t g = 0; const auto& others : file.other_models) {
      const double power = std::abs(flow.generation[g++].real());
      total += power;
      if (std::ranges::contains(others, name)) touched += power;
    }
    missing.push_back({name, records, touched == 0 ? 0 : touched / total});
    parts.push_back(fmt::format("{} {} ({:.3g} % of generation)", records, name,
                                100 * missing.back().generation_share));
  }
  if (!parts.empty())
    grid.notes.push_back(fmt::format("left out models: {}", fmt::join(parts, ", ")));
}

std::vector<Complex> DynamicModel::reduce(const Disturbance& changes,
                                          std::span<const size_t> drawing,
                                          std::span<const size_t> watched) const {
  const auto island = grid.islands(changes.opened);
  std::vector<bool> is_live(island.size());
  for (const auto& machine : machines) is_live[island[machine.bus]] = true;
  auto terms = admittance_terms(grid, changes.opened);
  for (size_t i = 0; i < island.size(); ++i) terms.push_back({i, i, grounded_[i]});
  if (const auto bus = changes.faulted) terms.push_back({*bus, *bus, fault_admittance_});
  if (const auto step = changes.load_step)
    terms.push_back(
        {step->bus, step->bus, std::conj(step->power) / std::norm(flow.voltage(step->bus))});
  std::erase_if(terms, [&](const auto& term) { return !is_live[island[term.i]]; });
  for (size_t i = 0; i < island.size(); ++i) {
    if (!is_live[island[i]]) terms.push_back({i, i, 1});
  }

  const auto buses = std::ssize(island);
  Eigen::SparseMatrix<Complex> matrix(buses, buses);
  matrix.setFromTriplets(terms.begin(), terms.end());
  const Eigen::SparseLU<Eigen::SparseMatrix<Complex>> factors(matrix);
  const auto count = machines.size();
  const auto columns = count + drawing.size();
  std::vector<Complex> reduced((count + watched.size()) * columns, NAN);
  if (factors.info() != Eigen::Success) return reduced;
  for (size_t j = 0; j < columns; ++j) {
    const auto fed = j < count ? machines[j].bus : drawing[j - count];
    Eigen::VectorXcd injected = Eigen::VectorXcd::Zero(buses);
    if (is_live[island[fed]])
      injected[static_cast<Eigen::Index>(fed)] =
          j < count ? machines[j].source * machines[j].ratio : -1;
    const Eigen::VectorXcd voltages = factors.solve(injected);
    const auto voltage_of = [&](size_t bus) { return voltages[static_cast<Eigen::Index>(bus)]; };
    size_t row = 0;
    for (const auto& machine : machines) {
      const auto drop = (row == j ? machine.ratio : 0) - voltage_of(machine.bus);
      reduced[row++ * columns + j] = machine.source * machine.ratio * drop;
    }
    for (const auto bus : watched) reduced[row++ * columns + j] = voltage_of(bus);
  }
  return reduced;
}

bool DynamicModel::splits_machines(std::optional<size_t> opened) const {
  const auto island = grid.islands(opened);
  return std::ranges::any_of(machines, [&](const Machine& machine) {
    return island[machine.bus] != island[machines[0].bus];
  });
}

}  // namespace odeon::grid
