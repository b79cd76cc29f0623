#include "odeon/physics/battery/battery.h"

#include "odeon/physics/battery/energy_balance.h"

namespace odeon {

PhysicsInfo Battery::info() const {
  return {.summary = "An ideal battery: dE/dt = solar - load, with t in hours",
          .states = {{"energy", "kWh", "stored energy", {0}}},
          .parameters = {{"solar", "kW", "power generated"}, {"load", "kW", "power consumed"}}};
}

Tensor Battery::rhs(const Tensor& /*time*/, const Tensor& /*state*/,
                    const Parameters& parameters) const {
  return (parameters("solar") - parameters("load")).unsqueeze(-1);
}

std::string Battery::implausible(const Tensor& /*state*/, const Tensor& rate,
                                 const Parameters& parameters) const {
  return implausible_balance(parameters("solar"), parameters("load"), at::zeros({}),
                             rate.select(-1, 0));
}

}  // namespace odeon
