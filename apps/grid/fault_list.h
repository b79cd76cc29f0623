#pragma once

#include "odeon/physics/grid/dynamic_model.h"

namespace odeon::grid {

/// A fault at each end of every branch, cleared by opening that branch.
std::vector<Disturbance> branch_end_faults(const Case& grid);

/// From the columns `fault_bus,trip_from,trip_to,trip_ckt`, and optionally
/// `load_bus,load_mw,load_mvar`. Empty cells leave their part out.
std::vector<Disturbance> read_faults(const std::filesystem::path& file, const Case& grid);

/// The same columns, to write.
std::string fault_list_header(bool with_load_steps);
std::string fault_list_row(const Case& grid, const Disturbance& changes, bool with_load_steps);

/// For people: "bus 7, trip 5-7 (1)".
std::string describe(const Case& grid, const Disturbance& changes);

}  // namespace odeon::grid
