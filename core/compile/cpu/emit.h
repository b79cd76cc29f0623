#pragma once

#include <string>

#include "odeon/core/compile/cpu/layout.h"

namespace odeon::compile {

/// The C++ source of a kernel. Equal graphs give equal text, and no user's text enters it.
std::string emit_cpu_kernel(const KernelPlan& plan, const KernelLayout& layout);

}  // namespace odeon::compile
