#pragma once

#include "odeon/core/compile/cpu/tile.h"

namespace odeon::compile {

/// Carries sensitivities forward with the state, so memory does not grow with the horizon. A
/// Tangent kernel needs `of_initial`, and a Jacobian kernel takes none; see Scan::sensitivities.
void walk_sensitivities(const Batch& batch, const Tensor& initial, const Tensor& of_initial,
                        const Schedule& schedule, const SensitivityConsumer& consumer);

}  // namespace odeon::compile
