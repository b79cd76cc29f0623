#pragma once

#include "odeon/core/odeint/tape.h"

namespace odeon::odeint {

/// Whether a network is sooner solved eagerly, with results at this many times.
///
/// Kernels gain by making no calls. But their adaptive steps are chosen in float64, then repeated
/// for the gradient, and then must land on every result. So a large batch of a wide network, or one
/// with many results, loses more than it gains. This goes by counts and not by clocks, so that a
/// program repeats bit for bit.
bool is_faster_eagerly(const Tape& whole, const Options& options, int64_t times,
                       bool takes_gradients);

}  // namespace odeon::odeint
