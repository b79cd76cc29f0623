#pragma once

#include "odeon/physics/grid/case.h"
#include "odeon/physics/grid/record.h"

namespace odeon::grid {

/// Adds the transformer of these four or five lines of a RAW file, if it is in service.
///
/// Each winding is an ideal transformer between its bus and the impedances, which are per unit of
/// the windings' own voltages. The magnetising admittance is at the first bus.
void add_transformer(const std::vector<Record>& records, int64_t version, Case& grid);

}  // namespace odeon::grid
