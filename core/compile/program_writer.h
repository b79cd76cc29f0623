#pragma once

#include <string>

#include "odeon/core/compile/layout.h"
#include "odeon/core/compile/recording.h"

namespace odeon::compile {

/// The body of a kernel's `run_program`, for any device. Rows that do not run are masked: the
/// vector `runningN` is 1 in those that do, N bodies deep.
std::string write_program(const KernelPlan& plan, const KernelLayout& layout,
                          const Recording& recording);

}  // namespace odeon::compile
