#include "odeon/physics/grid/classical_model.h"

#include <Eigen/SparseLU>
#include <algorithm>

#include "odeon/physics/grid/admittance.h"
#include "odeon/physics/grid/machine_data.h"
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
  block["frequency"].read(options.frequency);
  block["unmodelled_as_load"].read(options.unmodelled_as_load);
  block["fault_impedance"].read(options.fault_impedance);
}

ClassicalModel::ClassicalModel(const std::filesystem::path& case_file,
                               const std::filesystem::path& machine_file,
                               const ModelOptions& options)
    : grid(read_case(case_file)) {
  const auto& fault = options.fault_impedance;
  options.place.require(
      fault.size() == 2 && fault[0] >= 0 && std::hypot(fault[0], fault[1]) >= 1e-12,
      "fault_impedance must be [R, X] per unit, and at least 1e-12 in size");
  fault_admittance_ = 1.0 / Complex(fault[0], fault[1]);
  grid.frequency = options.frequency.value_or(grid.frequency);
  options.place.require(grid.frequency > 0, "frequency must be positive, got {}", grid.frequency);
  const auto file = read_machines(machine_file, grid);
  const auto count =
      std::ranges::count_if(file.machines, [](const auto& machine) { return machine.has_value(); });
  Place{machine_file.string()}.require(
      count >= 1 && count <= kMostMachines,
      "must model from 1 to {} of the case's generators, and models {}; {}", kMostMachines, count,
      some_of(file.notes));
  std::ranges::copy(file.notes, std::back_inserter(grid.notes));

  const auto flow = solve_power_flow(grid, options.power_flow);
  for (size_t i = 0; const auto& bus : grid.buses) {
    const double magnitude = flow.magnitudes[i++];
    grounded_.push_back(std::conj(bus.power + bus.current * magnitude) / (magnitude * magnitude));
  }
  std::vector<std::string> unmodelled;
  for (size_t g = 0; g < grid.generators.size(); ++g) {
    const auto& generator = grid.generators[g];
    const auto& machine = file.machines[g];
    const auto name = fmt::format("{}_{}", grid.buses[generator.bus].number, excerpt(generator.id));
    const auto voltage = flow.voltage(generator.bus);
    const auto current = std::conj(flow.generation[g] / voltage);
    if (!machine) {
      generator.place.require(
          options.unmodelled_as_load,
          "generator {} has no GENCLS, GENROU or GENSAL data in {}{}; add some, or make it a "
          "negative load with unmodelled_as_load: true",
          name, machine_file.string(),
          file.other_models[g].empty() ? "" : ", only " + some_of(file.other_models[g]));
      grounded_[generator.bus] -= current / voltage;
      unmodelled.push_back(name);
      continue;
    }
    const double ratio = generator.step_up_impedance == 0.0 ? 1 : generator.step_up_ratio;
    generator.place.require(ratio > 0, "GTAP must be positive, got {}", ratio);
    const auto impedance = (machine->impedance + generator.step_up_impedance) * ratio * ratio;
    const auto internal = voltage + impedance * current;
    names.push_back(name);
    inertia.push_back(machine->inertia);
    damping.push_back(machine->damping);
    emf.push_back(std::abs(internal));
    angle.push_back(flow.angles[generator.bus] + std::arg(internal / voltage));
    p_mech.push_back((internal * std::conj(current)).real());
    terminals_.push_back(generator.bus);
    grounded_[generator.bus] += sources_.emplace_back(1.0 / impedance);
  }
  if (!unmodelled.empty())
    grid.notes.push_back("generators taken as negative loads: " + some_of(unmodelled));
}

std::vector<Complex> ClassicalModel::reduce(std::optional<size_t> faulted,
                                            std::optional<size_t> opened) const {
  const auto island = grid.islands(opened);
  std::vector<bool> is_live(island.size());
  for (const auto bus : terminals_) is_live[island[bus]] = true;
  auto terms = admittance_terms(grid, opened);
  std::erase_if(terms, [&](const auto& term) { return !is_live[island[term.i]]; });
  for (size_t i = 0; i < island.size(); ++i)
    terms.push_back({i, i, is_live[island[i]] ? grounded_[i] : 1});
  if (faulted) terms.push_back({*faulted, *faulted, fault_admittance_});

  const auto buses = std::ssize(island);
  Eigen::SparseMatrix<Complex> matrix(buses, buses);
  matrix.setFromTriplets(terms.begin(), terms.end());
  const Eigen::SparseLU<Eigen::SparseMatrix<Complex>> factors(matrix);
  const auto count = terminals_.size();
  std::vector<Complex> reduced(count * count, NAN);
  if (factors.info() != Eigen::Success) return reduced;
  // Column j holds the machines' currents when only machine j has a voltage.
  for (size_t j = 0; j < count; ++j) {
    const Eigen::VectorXcd injected =
        sources_[j] * Eigen::VectorXcd::Unit(buses, static_cast<Eigen::Index>(terminals_[j]));
    const Eigen::VectorXcd voltages = factors.solve(injected);
    for (size_t i = 0; i < count; ++i)
      reduced[i * count + j] =
          sources_[i] * ((i == j ? 1.0 : 0.0) - voltages[static_cast<Eigen::Index>(terminals_[i])]);
  }
  return reduced;
}

bool ClassicalModel::splits_machines(std::optional<size_t> opened) const {
  const auto island = grid.islands(opened);
  return std::ranges::any_of(terminals_,
                             [&](size_t bus) { return island[bus] != island[terminals_[0]]; });
}

}  // namespace odeon::grid
