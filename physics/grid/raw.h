#pragma once

#include "odeon/physics/grid/case.h"

namespace odeon::grid {

/// PSS/E RAW, versions 30 to 36. The case is not yet finished; see `read_case`.
Case read_raw(const std::filesystem::path& file);

}  // namespace odeon::grid
