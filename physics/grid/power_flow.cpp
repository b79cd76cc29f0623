#include "odeon/physics/grid/power_flow.h"

#include <algorithm>

#include "odeon/physics/grid/limit_search.h"

namespace odeon::grid {
namespace {

/// Files round reactive power to 0.001 Mvar or so, and magnitudes to four or five decimals.
constexpr double kStoredRounding = 1e-4;
/// A solution is far from another if a bus differs by more than one of these.
constexpr double kFarMagnitude = 0.01;
constexpr double kFarAngle = 2 * kDegree;
/// A load of unity power factor behind a reactance has its second solution below 1 / sqrt(2), and
/// a generator its second beyond a right angle.
constexpr double kDoubtfulMagnitude = 0.7;
constexpr double kDoubtfulAngle = 90 * kDegree;

/// A file that was never solved has every bus at the angle 0, or at that of a slack.
bool is_unsolved(const Case& grid) {
  std::vector<double> plain{0};
  for (const auto& bus : grid.buses) {
    if (bus.kind == Bus::Kind::Slack) plain.push_back(std::arg(bus.voltage));
  }
  return std::ranges::all_of(grid.buses, [&](const Bus& bus) {
    return std::ranges::any_of(
        plain, [&](double angle) { return std::abs(std::arg(bus.voltage) - angle) < 1e-12; });
  });
}

/// A plant starts at a limit where the file has it there, so that a solved case stays as it is.
ReactiveLimit stored_limit(const Case& grid, const Plant& plant) {
  if (plant.is_fixed()) return ReactiveLimit::Upper;
  const double above = std::abs(grid.buses[plant.held_bus].voltage) - plant.set_point;
  if (above < -kStoredRounding && std::abs(plant.stored - plant.q_max) < kStoredRounding)
    return ReactiveLimit::Upper;
  if (above > kStoredRounding && std::abs(plant.stored - plant.q_min) < kStoredRounding)
    return ReactiveLimit::Lower;
  return ReactiveLimit::None;
}

FlowState stored_state(const Case& grid, const std::vector<Plant>& plants) {
  FlowState state{.slack_power = std::vector<double>(grid.buses.size())};
  for (const auto& bus : grid.buses) {
    state.magnitudes.push_back(std::abs(bus.voltage));
    state.angles.push_back(std::arg(bus.voltage));
  }
  for (const auto& plant : plants) {
    state.reactive.push_back(plant.stored);
    state.limits.push_back(stored_limit(grid, plant));
  }
  return state;
}

/// The largest angle across a branch, apart from its own phase shift.
double widest_branch_angle(const Case& grid, const FlowState& state) {
  double widest = 0;
  for (const auto& branch : grid.branches) {
    const auto inner = [&](size_t end) {
      return state.angles[branch.buses[end]] - branch.shifts[end];
    };
    for (size_t end = 1; end < branch.buses.size(); ++end)
      widest = std::max(widest, std::abs(within_half_turn(inner(end) - inner(0))));
  }
  return widest;
}

/// Where a solution is far from the file's voltages, the bus that is furthest and by how much.
std::optional<std::string> departure_from_file(const Case& grid, const FlowState& state) {
  std::optional<std::string> text;
  double furthest = 1;
  for (size_t i = 0; i < grid.buses.size(); ++i) {
    const auto stored = grid.buses[i].voltage;
    const double magnitude = std::abs(state.magnitudes[i] - std::abs(stored));
    const double angle = std::abs(within_half_turn(state.angles[i] - std::arg(stored)));
    const double distance = std::max(magnitude / kFarMagnitude, angle / kFarAngle);
    if (distance <= furthest) continue;
    furthest = distance;
    text = fmt::format("most at bus {}, by {:.4f} pu and {:.2f} degrees", grid.buses[i].number,
                       magnitude, angle / kDegree);
  }
  return text;
}

bool is_doubtful(const Case& grid, const FlowState& state) {
  return std::ranges::min(state.magnitudes) < kDoubtfulMagnitude ||
         widest_branch_angle(grid, state) > kDoubtfulAngle || departure_from_file(grid, state);
}

/// Of two solutions, a grid runs at the one with the higher voltages and the smaller angles.
bool is_more_plausible(const Case& grid, const FlowState& state, const FlowState& other) {
  const double higher = std::ranges::min(state.magnitudes) - std::ranges::min(other.magnitudes);
  const double narrower = widest_branch_angle(grid, other) - widest_branch_angle(grid, state);
  return higher > kFarMagnitude || (higher > -kFarMagnitude && narrower > kFarAngle);
}

/// Solves from the file's voltages and, unless that confirms them, from a flat start too.
LimitSearch best_solution(const Case& grid, const std::vector<Plant>& plants,
                          FlowEquations& equations, int64_t most, std::vector<std::string>& notes) {
  auto start = stored_state(grid, plants);
  const bool is_flat = is_unsolved(grid);
  if (is_flat) start.angles = equations.flat_angles();
  auto found = search_limits(equations, plants, start, most);
  const bool had_flat_start = is_flat && std::ranges::min(start.magnitudes) > 0.9;
  if (!found.failure && (had_flat_start || !is_doubtful(grid, found.state))) return found;

  auto flat = start;
  if (!is_flat) flat.angles = equations.flat_angles();
  std::ranges::fill(flat.magnitudes, 1);
  if (is_flat && flat.magnitudes == start.magnitudes) return found;
  auto retried = search_limits(equations, plants, flat, most);
  if (retried.failure) return found.failure && retried.failed_at_limits ? retried : found;
  if (!found.failure && !is_more_plausible(grid, retried.state, found.state)) return found;
  notes.push_back(fmt::format(
      "solved from a flat start, since the file's voltages lead to {}",
      found.failure ? "no solution" : "a second solution, of low voltages or wide angles"));
  return retried;
}

/// Takes out whole turns, which a file or a long step can leave between neighbours.
void unwrap_along_branches(const Case& grid, std::vector<double>& angles) {
  std::vector<std::vector<size_t>> neighbours(angles.size());
  for (const auto& branch : grid.branches) {
    for (const auto bus : branch.buses)
      neighbours[bus].insert(neighbours[bus].end(), branch.buses.begin(), branch.buses.end());
  }
  std::vector<size_t> reached;
  std::vector<bool> is_reached(angles.size());
  for (size_t i = 0; i < angles.size(); ++i) {
    is_reached[i] = grid.buses[i].kind == Bus::Kind::Slack;
    if (is_reached[i]) reached.push_back(i);
  }
  for (size_t next = 0; next < reached.size(); ++next) {
    const auto from = reached[next];
    for (const auto to : neighbours[from]) {
      if (is_reached[to]) continue;
      constexpr double kTurn = 2 * std::numbers::pi;
      angles[to] -= kTurn * std::round((angles[to] - angles[from]) / kTurn);
      is_reached[to] = true;
      reached.push_back(to);
    }
  }
}

std::vector<Complex> generation_in(const Case& grid, const std::vector<Plant>& plants,
                                   const FlowState& state, bool with_limits) {
  std::vector<double> ratings(grid.buses.size());
  for (const auto& unit : grid.generators) ratings[unit.bus] += unit.rating;
  std::vector<Complex> generation;
  for (const auto& unit : grid.generators)
    generation.push_back(unit.power +
                         state.slack_power[unit.bus] * unit.rating / ratings[unit.bus]);
  for (size_t p = 0; const auto& plant : plants) {
    const auto powers = divide_among_units(grid, plant, state.reactive[p++], with_limits);
    for (size_t i = 0; const auto g : plant.units) generation[g].imag(powers[i++]);
  }
  return generation;
}

std::string limited_unit_name(const Case& grid, size_t g) {
  const auto& unit = grid.generators[g];
  return fmt::format("{}_{}", grid.buses[unit.bus].number, excerpt(unit.id));
}

void report_limits(const Case& grid, const std::vector<Plant>& plants,
                   const std::vector<size_t>& unsettled, PowerFlow& flow) {
  std::vector<std::string> limited;
  for (size_t g = 0; g < grid.generators.size(); ++g) {
    const auto& unit = grid.generators[g];
    if (!unit.held_bus || grid.buses[unit.bus].kind == Bus::Kind::Slack) continue;
    const double power = flow.generation[g].imag();
    const bool is_upper = power >= unit.q_max - kLimitMargin;
    if (!is_upper && power > unit.q_min + kLimitMargin) continue;
    const auto* side = is_upper ? "upper" : "lower";
    flow.generation[g].imag(is_upper ? unit.q_max : unit.q_min);
    limited.push_back(fmt::format("{} ({}, {:.5g} Mvar)", limited_unit_name(grid, g),
                                  unit.q_min == unit.q_max ? "fixed" : side,
                                  flow.generation[g].imag() * grid.base_mva));
  }
  flow.limited = std::ssize(limited);
  if (!limited.empty())
    flow.notes.push_back("generators held at a reactive limit: " + some_of(limited));
  std::vector<std::string> names;
  for (const auto p : unsettled) names.push_back(limited_unit_name(grid, plants[p].units[0]));
  if (!names.empty())
    flow.notes.push_back(
        "generators that stay at a limit although their voltage asks for less, since they cannot "
        "hold it either: " +
        some_of(names));
}

}  // namespace

PowerFlow solve_power_flow(const Case& grid, const PowerFlowOptions& options) {
  options.place.require(
      options.tolerance > 0 && options.max_iterations >= 1 && options.max_iterations <= 1000,
      "the power flow's tolerance must be positive, and its max_iterations from 1 to 1000");
  const bool with_limits = options.reactive_limits.value_or(grid.has_reactive_limits);
  const auto plants = plants_of(grid, with_limits);
  FlowEquations equations(grid, plants, options.tolerance);
  PowerFlow flow;
  const auto found = best_solution(grid, plants, equations, options.max_iterations, flow.notes);
  if (found.failure) {
    throw NumericalError(fmt::format(
        "{}: the power flow {}; the case may have no solution{}", grid.place.text, *found.failure,
        found.failed_at_limits ? " within its reactive limits, which reactive_limits=false lifts"
                               : ""));
  }
  flow.magnitudes = found.state.magnitudes;
  flow.angles = found.state.angles;
  unwrap_along_branches(grid, flow.angles);
  flow.generation = generation_in(grid, plants, found.state, with_limits);
  flow.iterations = equations.iterations();
  if (with_limits) report_limits(grid, plants, found.unsettled, flow);
  if (const auto far = departure_from_file(grid, found.state); far && !is_unsolved(grid))
    flow.notes.push_back("the solution is far from the voltages stored in the file: " + *far);
  const auto lowest = std::ranges::min_element(flow.magnitudes);
  if (*lowest < kDoubtfulMagnitude)
    flow.notes.push_back(fmt::format("the voltage at bus {} is only {:.3f} pu",
                                     grid.buses[lowest - flow.magnitudes.begin()].number, *lowest));
  return flow;
}

}  // namespace odeon::grid
