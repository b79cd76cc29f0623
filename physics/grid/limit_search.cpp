#include "odeon/physics/grid/limit_search.h"

#include <algorithm>
#include <set>

#include "odeon/physics/grid/power_flow.h"

namespace odeon::grid {
namespace {

/// Where more reactive power lowers a voltage, as behind a series capacitor, a released plant
/// returns to its limit every time. This ends the search there.
constexpr int kMostReleases = 8;
/// Limiting many plants at once can carry a case to a collapsed solution that it need not reach.
constexpr double kSuspectFall = 0.15;

struct LimitSwitch {
  size_t plant;
  ReactiveLimit to;
  double excess;  ///< By how much a limit is passed.
};

/// Releases come first, then the limits that are passed furthest.
std::vector<LimitSwitch> wanted_switches(const std::vector<Plant>& plants, const FlowState& state) {
  std::map<size_t, double> per_share;  // Of the plants that hold each bus.
  for (size_t p = 0; p < plants.size(); ++p) {
    if (state.limits[p] == ReactiveLimit::None)
      per_share[plants[p].held_bus] = state.reactive[p] / plants[p].share;
  }
  std::vector<LimitSwitch> switches;
  for (size_t p = 0; p < plants.size(); ++p) {
    const auto& plant = plants[p];
    const double power = state.reactive[p];
    if (state.limits[p] == ReactiveLimit::None) {
      if (power > plant.q_max + kLimitMargin)
        switches.push_back({p, ReactiveLimit::Upper, power - plant.q_max});
      if (power < plant.q_min - kLimitMargin)
        switches.push_back({p, ReactiveLimit::Lower, plant.q_min - power});
    } else if (!plant.is_fixed()) {
      // While other plants hold the voltage, this one's share says which way it would move.
      const auto others = per_share.find(plant.held_bus);
      const double upward = others == per_share.end()
                                ? plant.set_point - state.magnitudes[plant.held_bus]
                                : others->second * plant.share - power;
      const double inward = state.limits[p] == ReactiveLimit::Upper ? -upward : upward;
      if (inward > kLimitMargin) switches.push_back({p, ReactiveLimit::None, INFINITY});
    }
  }
  std::ranges::stable_sort(switches, std::greater{}, &LimitSwitch::excess);
  return switches;
}

FlowState with_switches(FlowState state, const std::vector<LimitSwitch>& switches) {
  for (const auto& change : switches) state.limits[change.plant] = change.to;
  return state;
}

class LimitSearcher {
 public:
  LimitSearcher(FlowEquations& equations, const std::vector<Plant>& plants, int64_t most)
      : equations_(equations), plants_(plants), most_(most), releases_(plants.size()) {}

  LimitSearch from(FlowState state) {
    if (auto failure = converge(state)) return {.failure = std::move(failure)};
    while (true) {
      tried_.insert(state.limits);
      auto switches = wanted_switches(plants_, state);
      std::vector<size_t> unsettled;
      std::erase_if(switches, [&](const LimitSwitch& change) {
        const bool stays =
            change.to == ReactiveLimit::None && releases_[change.plant] >= kMostReleases;
        if (stays) unsettled.push_back(change.plant);
        return stays;
      });
      if (switches.empty()) return {.state = std::move(state), .unsettled = std::move(unsettled)};
      if (auto failure = advance(state, without_repeating(state, switches)))
        return {.failure = std::move(failure), .failed_at_limits = true};
    }
  }

 private:
  /// A set point that is far out of reach leaves no solution until its plant is limited. Newton's
  /// first step shows which plants those are.
  std::optional<std::string> converge(FlowState& state) {
    auto predicted = state;
    auto start = state;
    auto failure = equations_.solve(state, most_);
    if (!failure) return std::nullopt;
    equations_.solve(predicted, 1);
    const auto switches = wanted_switches(plants_, predicted);
    state = with_switches(std::move(start), switches);
    if (switches.empty() || tried_.contains(state.limits)) return failure;
    return equations_.solve(state, most_) ? failure : std::nullopt;
  }

  std::vector<LimitSwitch> without_repeating(const FlowState& state,
                                             const std::vector<LimitSwitch>& switches) const {
    const auto is_new = [&](const std::vector<LimitSwitch>& some) {
      return !tried_.contains(with_switches({.limits = state.limits}, some).limits);
    };
    if (is_new(switches)) return switches;
    for (const auto& change : switches) {
      if (is_new({change})) return {change};
    }
    return switches;
  }

  /// Makes the switches, or the first few if there is no sound solution with all of them.
  std::optional<std::string> advance(FlowState& state, std::vector<LimitSwitch> switches) {
    for (;; switches.resize(switches.size() / 2)) {
      auto next = with_switches(state, switches);
      auto failure = converge(next);
      const double fall = std::ranges::min(state.magnitudes) - std::ranges::min(next.magnitudes);
      if ((failure || fall > kSuspectFall) && switches.size() > 1) continue;
      if (failure && switches[0].to != ReactiveLimit::None) return failure;
      for (const auto& change : switches) {
        if (change.to == ReactiveLimit::None)
          releases_[change.plant] += failure ? kMostReleases : 1;
      }
      if (!failure) state = std::move(next);
      return std::nullopt;
    }
  }

  FlowEquations& equations_;
  const std::vector<Plant>& plants_;
  int64_t most_;
  std::vector<int> releases_;
  std::set<std::vector<ReactiveLimit>> tried_;
};

}  // namespace

LimitSearch search_limits(FlowEquations& equations, const std::vector<Plant>& plants,
                          FlowState start, int64_t most) {
  return LimitSearcher(equations, plants, most).from(std::move(start));
}

}  // namespace odeon::grid
