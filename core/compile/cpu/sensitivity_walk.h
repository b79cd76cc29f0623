#pragma once

#include "odeon/core/compile/cpu/tile.h"

namespace odeon::compile {

/// Runs a Jacobian kernel over a schedule. Threads fill blocks of a bounded size, and the calling
/// thread hands them to `consumer` in a fixed order.
void walk_sensitivities(const Batch& batch, const Tensor& initial, const Schedule& schedule,
                        const SensitivityConsumer& consumer);

}  // namespace odeon::compile
