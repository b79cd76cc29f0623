#pragma once

#include "odeon/physics/grid/correction_table.h"

namespace odeon::grid {

/// Adds the transformer of these four or five lines of a RAW file, if it is in service.
///
/// Each winding is an ideal transformer between its bus and the impedances, which are per unit of
/// the windings' own voltages. The magnetising admittance is at the first bus. A winding's
/// correction table scales its own impedance or, with ZCOD = 1, that from it to the next winding.
void add_transformer(const std::vector<Record>& records, int64_t version,
                     const CorrectionTables& tables, Case& grid);

}  // namespace odeon::grid
