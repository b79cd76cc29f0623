#pragma once

#include "odeon/trainers/loss.h"
#include "tests/support.h"

namespace odeon::test {

/// The training loss of a study, on one backend.
Objective objective_of(const Study& study, const Execution& execution);

/// Kernels give eager LibTorch's loss, residuals and gradient, and perhaps its Gauss-Newton matrix.
void expect_agreement(const std::string& yaml, bool with_jacobian,
                      const std::optional<Gpu>& gpu = {});

}  // namespace odeon::test
