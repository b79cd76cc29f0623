#pragma once

#include "odeon/physics/grid/case.h"
#include "odeon/physics/grid/plants/model_kind.h"

namespace odeon::grid {

enum class Detail : uint8_t {
  Full,       ///< The file's own models.
  Classical,  ///< A constant voltage behind X'd, without controls.
};

/// One record of a DYR file, on the machine's base.
struct ModelRecord {
  const ModelKind* kind = nullptr;
  std::map<std::string, double> values;  ///< By field.
  Place place;
};

/// A machine, on the system's base, and the models of its plant.
struct MachineData {
  double inertia = 0;  ///< H in seconds; 0 for an infinite bus.
  double damping = 0;  ///< D, per unit of speed.
  Complex impedance;
  std::map<PlantRole, ModelRecord> models;
};

/// A kind of model in the file that is not simulated.
struct MissingModel {
  std::string name;
  int64_t records = 0;
  double generation_share = 0;  ///< Of the active power, made by the generators that have it.
};

struct MachineFile {
  std::vector<std::optional<MachineData>> machines;  ///< For each generator of the case.
  /// For each generator, the names of its models that were left out.
  std::vector<std::vector<std::string>> other_models;
  std::map<std::string, int64_t> left_out;  ///< How many records there are of each of those.
  std::vector<std::string> notes;
};

/// Reads a `.csv` table with the columns `bus,id,H_s,D_pu,xd_prime_pu` on the system's base, or
/// PSS/E DYR from any other file.
MachineFile read_machines(const std::filesystem::path& file, const Case& grid, Detail detail);

}  // namespace odeon::grid
