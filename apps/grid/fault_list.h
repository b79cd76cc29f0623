#pragma once

#include "odeon/physics/grid/classical_model.h"

namespace odeon::grid {

/// A fault at each end of every branch, cleared by opening that branch.
std::vector<Fault> branch_end_faults(const Case& grid);

/// From the columns `fault_bus,trip_from,trip_to,trip_ckt`. Empty trip cells open nothing.
std::vector<Fault> read_faults(const std::filesystem::path& file, const Case& grid);

}  // namespace odeon::grid
