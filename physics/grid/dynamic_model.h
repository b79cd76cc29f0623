#pragma once

#include "odeon/core/options/setting.h"
#include "odeon/physics/grid/machine_data.h"
#include "odeon/physics/grid/power_flow.h"

namespace odeon::grid {

struct ModelOptions {
  PowerFlowOptions power_flow;
  Detail detail = Detail::Full;
  std::optional<double> frequency;  ///< In Hz, in place of the case's.
  /// Lets a generator without a machine model become a negative load; otherwise it is an error.
  bool unmodelled_as_load = false;
  std::vector<double> fault_impedance{0, 1e-4};  ///< R and X, per unit.
  Place place;
};

void read_options(const Setting& block, PowerFlowOptions& options);
void read_options(const Setting& block, ModelOptions& options);

/// More load at a bus, per unit, at the power flow's voltage.
struct LoadStep {
  size_t bus = 0;
  Complex power;
};

/// A three-phase fault, and what changes for good as it is cleared. Without a fault, that changes
/// at once. Buses and branches are positions in the case.
struct Disturbance {
  std::optional<size_t> faulted;
  std::optional<size_t> opened;
  std::optional<LoadStep> load_step;

  Disturbance after() const { return {{}, opened, load_step}; }
  Disturbance during() const { return faulted ? Disturbance{faulted} : after(); }
};

/// A machine at rest. The machine's side of its step-up transformer is meant, on the system's base.
struct Machine {
  MachineData data;
  size_t bus = 0;
  double rating = 1;  ///< Its own base over the system's.
  double ratio = 1;   ///< Of that transformer.
  Complex source;     ///< The admittance from its bus to its internal voltage.
  double bus_angle = 0;
  Complex emf, current;  ///< With the bus's voltage at angle zero.
};

/// A case at rest, with each machine a voltage behind its impedance and each load the admittance
/// that draws its power at the power flow's voltage (Anderson and Fouad, chapter 2).
class DynamicModel {
 public:
  DynamicModel(const std::filesystem::path& case_file, const std::filesystem::path& machine_file,
               const ModelOptions& options = {});

  Case grid;
  PowerFlow flow;
  std::vector<Machine> machines;
  std::vector<MissingModel> missing;
  /// For each machine. Names are `BUS_ID`; H and D are on the system's base. The angle, in radians,
  /// is that of the voltage behind the impedance.
  std::vector<std::string> names;
  std::vector<double> inertia, damping, p_mech, emf, angle;
  std::vector<Complex> loads;  ///< What each bus draws at rest.

  /// The network as a matrix, row by row. It takes the machines' internal voltages, then the
  /// further currents that are drawn at the buses `drawing`. It gives the machines' currents, then
  /// the voltages of the buses `watched`. Buses that are cut off from every machine are dead. The
  /// matrix is NaN if the network is singular.
  std::vector<Complex> reduce(const Disturbance& changes = {}, std::span<const size_t> drawing = {},
                              std::span<const size_t> watched = {}) const;

  /// Whether some machines are not connected with the others, once a branch is opened.
  bool splits_machines(std::optional<size_t> opened) const;

 private:
  void add_machine(size_t generator_number, std::string name, MachineData data);
  void note_missing(const MachineFile& file);

  std::vector<Complex> grounded_;  ///< At each bus, of loads and machines.
  Complex fault_admittance_;
};

}  // namespace odeon::grid
