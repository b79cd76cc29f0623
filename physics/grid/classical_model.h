#pragma once

#include "odeon/core/options/setting.h"
#include "odeon/physics/grid/power_flow.h"

namespace odeon::grid {

struct ModelOptions {
  PowerFlowOptions power_flow;
  std::optional<double> frequency;  ///< In Hz, in place of the case's.
  /// Lets a generator without a machine model become a negative load; otherwise it is an error.
  bool unmodelled_as_load = false;
  std::vector<double> fault_impedance{0, 1e-4};  ///< R and X, per unit.
  Place place;
};

void read_options(const Setting& block, PowerFlowOptions& options);
void read_options(const Setting& block, ModelOptions& options);

/// A three-phase fault at a bus, cleared by opening a branch or by itself. Both are positions.
struct Fault {
  size_t bus = 0;
  std::optional<size_t> opened;
};

/// A case at rest, with each machine a constant voltage behind its impedance and each load the
/// admittance that draws its power at the power flow's voltage (Anderson and Fouad, chapter 2).
class ClassicalModel {
 public:
  ClassicalModel(const std::filesystem::path& case_file, const std::filesystem::path& machine_file,
                 const ModelOptions& options = {});

  Case grid;
  /// For each machine. Names are `BUS_ID`; H and D are on the system's base, and angles in radians.
  std::vector<std::string> names;
  std::vector<double> inertia, damping, p_mech, emf, angle;

  /// The admittance matrix between the machines' internal voltages, row by row, with a fault on a
  /// bus or a branch open. Buses that are cut off from every machine are dead. The matrix is NaN if
  /// the network is singular.
  std::vector<Complex> reduce(std::optional<size_t> faulted = {},
                              std::optional<size_t> opened = {}) const;

  /// Whether some machines are not connected with the others, once a branch is opened.
  bool splits_machines(std::optional<size_t> opened) const;

 private:
  std::vector<size_t> terminals_;  ///< Each machine's bus,
  std::vector<Complex> sources_;   ///< and its admittance.
  std::vector<Complex> grounded_;  ///< At each bus, of loads and machines.
  Complex fault_admittance_;
};

}  // namespace odeon::grid
