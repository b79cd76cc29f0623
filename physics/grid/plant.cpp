#include "odeon/physics/grid/plant.h"

#include <algorithm>
#include <limits>

namespace odeon::grid {
namespace {

constexpr double kNoReactiveLimit = std::numeric_limits<double>::infinity();
constexpr double kSameSetPoint = 1e-4;

/// The bounded division of Bitran and Hax (1981): share without limits, stop the units on the side
/// that is passed by more in all, and share again among the rest.
std::vector<double> divide_within_limits(const Case& grid, const Plant& plant, double total) {
  const auto unit = [&](size_t i) -> const Generator& { return grid.generators[plant.units[i]]; };
  std::vector<double> powers(plant.units.size());
  std::vector<size_t> moving;
  for (size_t i = 0; i < powers.size(); ++i) moving.push_back(i);
  while (!moving.empty()) {
    double change = total;
    double rating = 0;
    for (const auto i : moving) {
      change -= unit(i).power.imag();
      rating += unit(i).rating;
    }
    const auto wanted = [&](size_t i) {
      return unit(i).power.imag() + change * (unit(i).rating / rating);
    };
    double excess = 0;
    for (const auto i : moving) {
      powers[i] = std::clamp(wanted(i), unit(i).q_min, unit(i).q_max);
      excess += wanted(i) - powers[i];
    }
    const auto stopped = std::erase_if(moving, [&](size_t i) {
      const bool stops = (wanted(i) - powers[i]) * excess > 0;
      if (stops) total -= powers[i];
      return stops;
    });
    if (stopped == 0) break;
  }
  return powers;
}

}  // namespace

std::vector<Plant> plants_of(const Case& grid, bool with_limits) {
  std::map<size_t, Plant> at_bus;
  std::map<size_t, double> set_points;
  for (size_t g = 0; g < grid.generators.size(); ++g) {
    const auto& unit = grid.generators[g];
    if (!unit.held_bus) continue;
    unit.place.require(
        !with_limits || unit.q_max - unit.q_min >= 0,
        "the lower reactive limit, {:g} Mvar, must be below the upper one, {:g} Mvar; correct "
        "them, or set reactive_limits to false",
        unit.q_min * grid.base_mva, unit.q_max * grid.base_mva);
    const bool is_limited = with_limits && grid.buses[unit.bus].kind != Bus::Kind::Slack;
    auto& plant = at_bus[unit.bus];
    // A unit without a range holds nothing, so its set point cannot disagree with another's.
    const bool holds = !is_limited || unit.q_min < unit.q_max;
    if (plant.is_fixed()) {
      plant.bus = unit.bus;
      plant.held_bus = *unit.held_bus;
      plant.set_point = unit.set_point;
      plant.share = unit.share;
    }
    if (holds) {
      unit.place.require(plant.held_bus == unit.held_bus,
                         "the generators at one bus must hold the same bus's voltage");
      const double agreed = set_points.try_emplace(plant.held_bus, unit.set_point).first->second;
      unit.place.require(std::abs(agreed - unit.set_point) < kSameSetPoint,
                         "this generator holds bus {} at {} pu, but another at {} pu",
                         grid.buses[plant.held_bus].number, unit.set_point, agreed);
      plant.set_point = agreed;
    }
    plant.q_min += is_limited ? unit.q_min : -kNoReactiveLimit;
    plant.q_max += is_limited ? unit.q_max : kNoReactiveLimit;
    plant.stored += unit.power.imag();
    plant.units.push_back(g);
  }
  std::vector<Plant> plants;
  for (auto& [bus, plant] : at_bus) plants.push_back(std::move(plant));
  return plants;
}

std::vector<double> divide_among_units(const Case& grid, const Plant& plant, double total,
                                       bool with_limits) {
  std::vector<double> powers;
  double rating = 0;
  for (const auto g : plant.units) {
    powers.push_back(grid.generators[g].power.imag());
    rating += grid.generators[g].rating;
  }
  if (with_limits) powers = divide_within_limits(grid, plant, total);
  if (with_limits && grid.buses[plant.bus].kind != Bus::Kind::Slack) return powers;
  double rest = total;
  for (const auto power : powers) rest -= power;
  for (size_t i = 0; const auto g : plant.units)
    powers[i++] += rest * (grid.generators[g].rating / rating);
  return powers;
}

}  // namespace odeon::grid
