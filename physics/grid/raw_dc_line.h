#pragma once

#include "odeon/physics/grid/case.h"
#include "odeon/physics/grid/record.h"

/// Each function takes the lines of one DC line in service, and adds its terminals to the case.
///
/// A line carries what it is scheduled to. A line-commutated converter draws the reactive power of
/// its bridges at the file's voltage and tap, once the tap has moved to bring its angle into range.
namespace odeon::grid {

/// Of the converters, the buses and the links of a multi-terminal line.
constexpr int64_t kMostDcRecords = 200;

void add_two_terminal_line(const std::vector<Record>& records, int64_t version, Case& grid);
void add_multi_terminal_line(const std::vector<Record>& records, int64_t version, Case& grid);
void add_vsc_line(const std::vector<Record>& records, int64_t version, Case& grid);

}  // namespace odeon::grid
