#include "odeon/physics/swing/swing.h"

#include <cmath>
#include <numbers>

namespace odeon {

PhysicsInfo Swing::info() const {
  return {.summary = "One machine on an infinite bus, with t in seconds",
          .states = {{"delta", "rad", "rotor angle", {std::asin(0.8 / 2.1)}},
                     {"omega", "rad/s", "speed above synchronous", {0}}},
          .parameters = {{"inertia", "s", "inertia constant H", {5}},
                         {"damping", "pu s/rad", "damping coefficient D", {0.05}},
                         {"frequency", "Hz", "grid frequency", {60}},
                         {"p_mech", "pu", "mechanical power", {0.8}},
                         {"p_max", "pu", "largest electrical power", {2.1}}}};
}

Tensor Swing::rhs(const Tensor& /*time*/, const Tensor& state, const Parameters& parameters) const {
  const auto delta = state.select(-1, 0);
  const auto omega = state.select(-1, 1);
  const auto surplus =
      parameters("p_mech") - parameters("p_max") * at::sin(delta) - parameters("damping") * omega;
  return at::stack(
      {omega, surplus * (std::numbers::pi * parameters("frequency") / parameters("inertia"))}, -1);
}

}  // namespace odeon
