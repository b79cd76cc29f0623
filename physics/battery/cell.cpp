#include "odeon/physics/battery/cell.h"

namespace odeon {
namespace {

constexpr double kSecondsPerHour = 3600;
constexpr double kZeroCelsius = 273.15;

CellParts parts_bound_in(const Setting& block) {
  // A listing of the module binds nothing, and shows all that a cell can have.
  if (!block["parameters"].given()) return {1, true, true, true, false, true, true};
  const auto binds = [&](const std::string& name) { return block["parameters"].has(name); };
  block["parameters"].place().require(!binds("current") || !binds("power"),
                                      "a cell is driven by 'current' or by 'power', not both");
  CellParts parts{.hysteresis = binds("hysteresis"),
                  .thermal = binds("heat_capacity"),
                  .charge_loss = binds("coulombic_efficiency"),
                  .driven_by_power = binds("power"),
                  .min_voltage = binds("min_voltage"),
                  .max_voltage = binds("max_voltage")};
  while (binds(fmt::format("r{}", parts.rc_pairs + 1))) ++parts.rc_pairs;
  return parts;
}

/// A condition that only falls would miss a cell that is past it from the first instant.
std::string once_current_flows(const std::string& margin) {
  return fmt::format("where(soc == initial(soc), 1, {})", margin);
}

}  // namespace

BatteryCell::BatteryCell(const Setting& block) : parts_(parts_bound_in(block)) {}

PhysicsInfo BatteryCell::info() const {
  PhysicsInfo info{
      .summary = "A cell's equivalent circuit, with t in seconds; it has the parts that you bind",
      .states = {{"soc", "", "state of charge, from 0 to 1", {1}}},
      .parameters = {{"capacity", "Ah", "charge between 0 and 1"},
                     {"ocv", "V", "open-circuit voltage, usually a table of soc"},
                     {"r0", "ohm", "series resistance", {0}}},
      .time_unit = "seconds"};
  for (int k = 1; k <= parts_.rc_pairs; ++k) {
    info.states.push_back({fmt::format("v{}", k), "V", "voltage across an RC pair", {0}});
    info.parameters.push_back(
        {fmt::format("r{}", k), "ohm", "resistance of an RC pair; r1, r2 and so on each add one"});
    info.parameters.push_back({fmt::format("tau{}", k), "s", "its time constant"});
  }
  if (parts_.hysteresis) {
    info.states.push_back(
        {"h", "", "hysteresis, from -1 after discharging to 1 after charging", {0}});
    info.parameters.push_back(
        {"hysteresis", "V", "half the gap between the voltages at rest; adds h"});
    info.parameters.push_back({"hysteresis_rate", "", "h settles within 1 / this of the capacity"});
  }
  if (parts_.charge_loss)
    info.parameters.push_back(
        {"coulombic_efficiency", "", "share of the charging current that is stored", {1}});
  add_temperature(info);
  add_terminals(info);
  return info;
}

void BatteryCell::add_temperature(PhysicsInfo& info) const {
  auto& parameters = info.parameters;
  if (parts_.thermal) {
    info.states.push_back(
        {.name = "temperature", .unit = "C", .description = "of the cell", .formula = "ambient"});
    parameters.push_back({"heat_capacity", "J/K", "of the cell; makes temperature a state"});
    parameters.push_back({"cooling", "W/K", "heat lost for each degree above ambient"});
    parameters.push_back({"ambient", "C", "temperature of the surroundings", {25}});
    parameters.push_back(
        {"entropic", "V/K", "slope of ocv with temperature, for the reversible heat", {0}});
  } else {
    parameters.push_back({"temperature", "C", "of the cell", {25}});
  }
  parameters.push_back(
      {"activation_energy", "J/mol", "of all resistances, which are those at 25 C", {0}});
  parameters.push_back(
      {.name = "resistance_factor",
       .description = "multiplies all resistances",
       .formula =
           "exp(activation_energy / 8.314462618 * (1 / (temperature + 273.15) - 1 / 298.15))"});
}

void BatteryCell::add_terminals(PhysicsInfo& info) const {
  // The terminals see this voltage behind the series resistance.
  std::string source = parts_.hysteresis ? "ocv + hysteresis * h" : "ocv";
  for (int k = 1; k <= parts_.rc_pairs; ++k) source += fmt::format(" + v{}", k);
  info.outputs.push_back({.name = "voltage",
                          .unit = "V",
                          .description = "at the terminals",
                          .formula = source + " + resistance_factor * r0 * current"});
  if (parts_.driven_by_power) {
    // The root of power = voltage * current that vanishes with the power. Where there is none,
    // the last term makes it the current of the greatest power.
    const auto discriminant = fmt::format("({})^2 + 4 * resistance_factor * r0 * power", source);
    info.parameters.push_back({"power", "W", "positive when charging"});
    info.outputs.push_back(
        {.name = "current",
         .unit = "A",
         .description = "positive when charging",
         .formula = fmt::format("2 * power / ({0} + sqrt(max({1}, 0)) + max(-({1}), 0) / ({0}))",
                                source, discriminant)});
    info.stops.push_back({"power_limit", once_current_flows(discriminant)});
  } else {
    info.parameters.push_back({"current", "A", "positive when charging; or bind power, in W"});
  }
  if (parts_.min_voltage) {
    info.parameters.push_back({"min_voltage", "V", "if bound, discharging to it ends the episode"});
    info.stops.push_back(
        {"min_voltage", once_current_flows("where(current < 0, voltage - min_voltage, 1)")});
  }
  if (parts_.max_voltage) {
    info.parameters.push_back({"max_voltage", "V", "if bound, charging to it ends the episode"});
    info.stops.push_back(
        {"max_voltage", once_current_flows("where(current > 0, max_voltage - voltage, 1)")});
  }
}

Tensor BatteryCell::rhs(const Tensor& /*time*/, const Tensor& state,
                        const Parameters& parameters) const {
  const auto current = parameters("current");
  const auto stored =
      parts_.charge_loss
          ? at::where(current > 0, parameters("coulombic_efficiency") * current, current)
          : current;
  const auto charging = stored / (kSecondsPerHour * parameters("capacity"));
  std::vector rates{charging};
  const auto next_state = [&] { return state.select(-1, std::ssize(rates)); };
  for (int k = 1; k <= parts_.rc_pairs; ++k) {
    const auto settled =
        parameters("resistance_factor") * parameters(fmt::format("r{}", k)) * current;
    rates.push_back((settled - next_state()) / parameters(fmt::format("tau{}", k)));
  }
  if (parts_.hysteresis)
    rates.push_back(parameters("hysteresis_rate") * (charging - charging.abs() * next_state()));
  if (parts_.thermal) {
    const auto temperature = next_state();
    const auto irreversible = current * (parameters("voltage") - parameters("ocv"));
    const auto reversible = current * (temperature + kZeroCelsius) * parameters("entropic");
    const auto lost = parameters("cooling") * (temperature - parameters("ambient"));
    rates.push_back((irreversible + reversible - lost) / parameters("heat_capacity"));
  }
  return at::stack(rates, -1);
}

std::string BatteryCell::implausible(const Tensor& /*state*/, const Tensor& /*rate*/,
                                     const Parameters& parameters) const {
  constexpr double kHottestCelsius = 200;
  const auto* given = parts_.thermal ? "ambient" : "temperature";
  if (parameters(given).nanmean().item<double>() > kHottestCelsius)
    return fmt::format("'{}' is in degrees Celsius, but its values look like kelvins", given);
  constexpr double kHighestRate = 100;
  const auto capacities_per_hour =
      (parameters("current") / parameters("capacity")).abs().nanmean().item<double>();
  if (!(capacities_per_hour > kHighestRate)) return "";
  return fmt::format(
      "the current would move the cell's capacity {:.0f} times in an hour; if it is in mA, give it "
      "'scale: 0.001'",
      capacities_per_hour);
}

}  // namespace odeon
