#pragma once

#include <cstdint>

namespace odeon {

/// How a function is traced, and so how its kernels use the processor's vectors.
enum class Form : uint8_t {
  /// Each element has instructions of its own, and several trajectories run side by side. That is
  /// fastest for a few states, but the code grows with their number.
  Scalars,
  /// An instruction is a loop over the elements of one trajectory.
  Arrays,
};

}  // namespace odeon
