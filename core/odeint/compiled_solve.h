#pragma once

#include "odeon/core/odeint/tape_recorder.h"

namespace odeon::odeint {

/// Solves from the subject's state on compiled kernels, as one autograd function of that state, the
/// rising `times` and the evaluation's captures. Throws Unsupported if there can be no kernel.
Parts solve_compiled(const Subject& subject, const Evaluation& whole, const Tensor& times,
                     const Options& options);

}  // namespace odeon::odeint
