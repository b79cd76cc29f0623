#pragma once

#include <optional>

namespace odeon {

/// A machine without damping that rests at `angle` until a fault takes all its electrical power.
struct BoltedFault {
  double inertia;
  double frequency;
  double p_mech;
  double p_max_after;
  double angle;
};

/// The longest fault after which the angle stays below `limit`, by the equal-area criterion.
/// Nothing if the machine has no equilibrium after the fault, or is unstable at once.
std::optional<double> equal_area_clearing_time(const BoltedFault& fault, double limit);

}  // namespace odeon
