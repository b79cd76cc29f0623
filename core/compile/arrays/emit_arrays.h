#pragma once

#include "odeon/core/compile/arrays/array_writer.h"
#include "odeon/core/compile/recording.h"

namespace odeon::compile {

/// What `emit_kernel` is for scalars. The kernel takes one trajectory at a time, in float64 on the
/// CPU, and reads `data`, which this fills.
std::string emit_array_kernel(const KernelPlan& plan, const KernelLayout& layout,
                              const Recording* recording, ArrayData& data);

}  // namespace odeon::compile
