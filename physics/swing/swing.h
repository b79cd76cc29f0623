#pragma once

#include "odeon/core/physics.h"

namespace odeon {

/// One machine on an infinite bus: (2 H / w0) delta'' = Pm - Pmax sin(delta) - D delta', with
/// w0 = 2 pi frequency. `omega` is delta', so D is per rad/s. A fault is a `steps` binding of
/// p_max.
class Swing : public Physics {
 public:
  PhysicsInfo info() const override;
  Tensor rhs(const Tensor& time, const Tensor& state, const Parameters& parameters) const override;
};

}  // namespace odeon
