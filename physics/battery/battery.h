#pragma once

#include "odeon/core/physics.h"

namespace odeon {

/// An ideal battery at a grid node (arXiv:2506.08272): dE/dt = solar - load.
/// It has no limits and no losses; `limits:` and `residual:` add them.
class Battery : public Physics {
 public:
  PhysicsInfo info() const override;
  Tensor rhs(const Tensor& time, const Tensor& state, const Parameters& parameters) const override;
  std::string implausible(const Tensor& state, const Tensor& rate,
                          const Parameters& parameters) const override;
};

}  // namespace odeon
