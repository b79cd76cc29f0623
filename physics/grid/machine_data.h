#pragma once

#include "odeon/physics/grid/case.h"

namespace odeon::grid {

/// A classical machine, on the system's base.
struct MachineData {
  double inertia = 0;  ///< H in seconds; 0 for an infinite bus.
  double damping = 0;  ///< D, per unit of speed.
  Complex impedance;
};

struct MachineFile {
  std::vector<std::optional<MachineData>> machines;  ///< For each generator of the case.
  /// For each generator, the names of its models that were left out.
  std::vector<std::vector<std::string>> other_models;
  std::vector<std::string> notes;  ///< Names every model that was reduced or left out.
};

/// Reads a `.csv` table with the columns `bus,id,H_s,D_pu,xd_prime_pu` on the system's base, or
/// PSS/E DYR from any other file.
MachineFile read_machines(const std::filesystem::path& file, const Case& grid);

}  // namespace odeon::grid
