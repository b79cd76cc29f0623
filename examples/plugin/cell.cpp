#include <odeon/core/plugin.h>

namespace {

using odeon::Tensor;

/// A battery cell as one thermal mass: C dT/dt = heat - h (T - ambient).
class Module : public odeon::Physics {
 public:
  odeon::PhysicsInfo info() const override {
    return {.summary = "The temperature of a cell, with t in seconds",
            .states = {{"temperature", "C", "cell temperature", {25}}},
            .parameters = {{"capacity", "J/K", "heat capacity", {80}},
                           {"cooling", "W/K", "conductance to the air", {0.2}},
                           {"ambient", "C", "air temperature", {25}},
                           {"heat", "W", "heat generated"}}};
  }

  Tensor rhs(const Tensor& /*time*/, const Tensor& state,
             const odeon::Parameters& parameters) const override {
    const auto excess = state.select(-1, 0) - parameters("ambient");
    const auto net_heat = parameters("heat") - parameters("cooling") * excess;
    return (net_heat / parameters("capacity")).unsqueeze(-1);
  }
};

}  // namespace

ODEON_PLUGIN(Module)
