#pragma once

#include <string>

#include "odeon/core/compile/layout.h"
#include "odeon/core/compile/recording.h"

namespace odeon::compile {

/// The source of a kernel. Equal graphs give equal text, and no user's text enters it.
///
/// The steps are written once for every device. `support` defines the values and layers that they
/// are written in, and `entries` the time loops that call them. `recording` is that of a
/// program, or null for a step.
std::string emit_kernel(const KernelPlan& plan, const KernelLayout& layout,
                        const Recording* recording, std::string_view support,
                        std::string_view entries);

}  // namespace odeon::compile
