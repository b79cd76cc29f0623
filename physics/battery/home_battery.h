#pragma once

#include "odeon/core/physics.h"

namespace odeon {

/// A battery with a capacity, limits and losses. Its state is the charge in percent:
///
///     p = clamp(power + share (solar - load), -max_discharge, max_charge) - standby
///     soc' = 100 (p > 0 ? charge_efficiency p : p / discharge_efficiency) / C - self_discharge soc
///     C = capacity exp(temperature_coefficient (temperature - 25) - fade years)
///
/// A charge that starts beyond a limit goes no further that way.
/// `share` and `power` are the owner's controller; a measured battery power is `power` alone.
class HomeBattery : public Physics {
 public:
  PhysicsInfo info() const override;
  Tensor rhs(const Tensor& time, const Tensor& state, const Parameters& parameters) const override;
  std::string implausible(const Tensor& state, const Tensor& rate,
                          const Parameters& parameters) const override;
};

}  // namespace odeon
