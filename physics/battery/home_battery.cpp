#include "odeon/physics/battery/home_battery.h"

#include "odeon/physics/battery/energy_balance.h"

namespace odeon {

PhysicsInfo HomeBattery::info() const {
  return {.summary = "A battery with a capacity, limits and losses, with t in hours",
          .states = {{.name = "soc",
                      .unit = "%",
                      .description = "state of charge",
                      .default_value = {50},
                      .min = "min(soc_min, initial(soc))",
                      .max = "max(soc_max, initial(soc))"}},
          .parameters = {
              {"capacity", "kWh", "energy between 0 and 100 %", {10}},
              {"solar", "kW", "power generated", {0}},
              {"load", "kW", "power consumed", {0}},
              {"share", "", "how much of solar minus load the battery is asked to take", {1}},
              {"power", "kW", "further power into the battery: measured, or from the grid", {0}},
              {"max_charge", "kW", "largest charging power", {1e6}},
              {"max_discharge", "kW", "largest discharging power", {1e6}},
              {"soc_min", "%", "lowest state of charge", {0}},
              {"soc_max", "%", "highest state of charge", {100}},
              {"charge_efficiency", "", "share of the charging power that is stored", {1}},
              {"discharge_efficiency", "", "share of the stored power that is delivered", {1}},
              {"standby", "kW", "power drawn at all times", {0}},
              {"self_discharge", "1/h", "share of the charge lost in an hour", {0}},
              {"fade", "1/year", "share of the capacity lost in a year, from t = 0", {0}},
              {"temperature", "C", "of the cells", {25}},
              {"temperature_coefficient",
               "1/K",
               "share of the capacity gained per degree above 25",
               {0}}}};
}

Tensor HomeBattery::rhs(const Tensor& time, const Tensor& state,
                        const Parameters& parameters) const {
  constexpr double kHoursPerYear = 8766;
  const auto asked =
      parameters("power") + parameters("share") * (parameters("solar") - parameters("load"));
  const auto power = at::clamp(asked, -parameters("max_discharge"), parameters("max_charge")) -
                     parameters("standby");
  const auto stored = at::where(power > 0, power * parameters("charge_efficiency"),
                                power / parameters("discharge_efficiency"));
  const auto capacity = parameters("capacity") * at::exp(parameters("temperature_coefficient") *
                                                             (parameters("temperature") - 25) -
                                                         parameters("fade") * time / kHoursPerYear);
  return (100 * stored / capacity - parameters("self_discharge") * state.select(-1, 0))
      .unsqueeze(-1);
}

std::string HomeBattery::implausible(const Tensor& /*state*/, const Tensor& rate,
                                     const Parameters& parameters) const {
  return implausible_balance(parameters("solar"), parameters("load"), parameters("power"),
                             rate.select(-1, 0) * parameters("capacity") / 100);
}

}  // namespace odeon
