#pragma once

#include "odeon/core/odeint/odeint.h"

namespace odeon::odeint {

/// Solves with the function as it is, under autograd, in the states' own type and on their device.
/// `times` rise, and are on the CPU.
///
/// The compiled solver lets each row choose its steps and then repeats them for gradients, which a
/// function that mixes rows or draws random numbers does not allow. So here all rows share their
/// steps, and each is evaluated once. Steps are judged by the first `judged_parts`, or by all.
Parts solve_eagerly(const Function& f, const Parts& y0, const Tensor& times, const Options& options,
                    size_t judged_parts = SIZE_MAX);

}  // namespace odeon::odeint
