#pragma once

#include <limits>

// How finely time is told apart. All are relative to |t|.

namespace odeon {

constexpr double kRounding = std::numeric_limits<double>::epsilon();
/// Stages are evaluated this far inside a step, so that a formula that jumps at either end is seen
/// from the step's own side.
constexpr double kTimeNudge = 16 * kRounding;
/// Stops that are closer than this are one.
constexpr double kSameStop = kTimeNudge / 2;
constexpr double kShortestStep = 4 * kTimeNudge;

}  // namespace odeon
