#include "odeon/physics/battery/energy_balance.h"

#include <fmt/format.h>

namespace odeon {

std::string implausible_balance(const Tensor& solar, const Tensor& load, const Tensor& other,
                                const Tensor& stored) {
  // Well short of the factor of 1,000 between W and kW, and well past what limits and noise
  // explain.
  constexpr double kWrongUnit = 50;
  const auto mean = [&](const Tensor& x) {
    return at::where(stored.isfinite(), x, NAN).nanmean().item<double>();
  };
  const auto offered = solar - load + other;
  const double offer = std::sqrt(mean(offered.square()));
  const double taken = std::sqrt(mean(stored.square()));
  if (!(offer > 0 && taken > 0)) return {};
  const auto* const heading = "the energy balance is implausible";
  if (offer > kWrongUnit * taken || taken > kWrongUnit * offer) {
    return fmt::format(
        "{}: the battery is offered about {:.3g} kW, and its charge moves by about {:.3g} kW. "
        "Powers must be in kW "
        "(scale: 0.001 for W), time in hours, and a state of charge in percent",
        heading, offer, taken);
  }
  for (const auto& [name, power] : {std::pair("solar", solar), std::pair("load", load)}) {
    if (mean(power) < -0.5 * mean(power.abs()))
      return fmt::format("{}: '{}' is mostly negative; reverse its sign with a negative scale",
                         heading, name);
  }
  const double agreement = mean(offered * stored) / (offer * taken);
  if (agreement < -std::max(0.2, 3 / std::sqrt(stored.isfinite().sum().item<double>()))) {
    return fmt::format(
        "{}: the charge falls when power is offered, and rises when it is drawn. Power into the "
        "battery counts "
        "as positive; reverse a sign with a negative scale",
        heading);
  }
  return {};
}

}  // namespace odeon
