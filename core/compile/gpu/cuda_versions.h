#pragma once

#include <span>
#include <string>

// What follows from the versions of a card, its driver and CUDA. None of it needs CUDA itself.

namespace odeon::compile {

struct NvrtcTarget {
  int architecture;  ///< Such as 90.
  bool is_ptx;       ///< The driver finishes compiling it; otherwise it is machine code.

  std::string name() const;
};

/// Machine code for a card that NVRTC knows, and PTX for a newer one. Throws Unsupported for a card
/// older than all of `supported`.
NvrtcTarget nvrtc_target(int card, std::span<const int> supported);

/// Why this driver cannot run this CUDA runtime; empty if it can. Both are numbered as CUDA does,
/// with 13000 for 13.0, and a driver that is absent is 0.
std::string driver_obstacle(int driver, int runtime);

}  // namespace odeon::compile
