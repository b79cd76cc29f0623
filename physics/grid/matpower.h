#pragma once

#include "odeon/physics/grid/case.h"

namespace odeon::grid {

/// A MATPOWER case of version 2. Only literal assignments are read: a file with any other code is
/// refused, since that code may change the data. The case is not yet finished; see `read_case`.
///
/// The generators of a bus, and the branches between two, are named 1, 2, ... in the file's order.
Case read_matpower(const std::filesystem::path& file);

}  // namespace odeon::grid
