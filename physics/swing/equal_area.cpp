#include "odeon/physics/swing/equal_area.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace odeon {

std::optional<double> equal_area_clearing_time(const BoltedFault& fault, double limit) {
  if (!(fault.p_mech > 0 && fault.p_mech < fault.p_max_after)) return std::nullopt;
  const double load = fault.p_mech / fault.p_max_after;
  const double farthest = std::min(limit, std::numbers::pi - std::asin(load));
  const double cleared_at = std::acos(load * (farthest - fault.angle) + std::cos(farthest));
  if (!(cleared_at > fault.angle && farthest > std::asin(load))) return std::nullopt;
  return std::sqrt(2 * fault.inertia * (cleared_at - fault.angle) /
                   (std::numbers::pi * fault.frequency * fault.p_mech));
}

}  // namespace odeon
