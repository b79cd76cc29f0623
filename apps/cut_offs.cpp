#include "odeon/apps/cut_offs.h"

#include <algorithm>

#include "odeon/apps/verdict_rows.h"

namespace odeon {

std::string describe_early_cut_off(const Problem& problem, const Assessment& assessment) {
  // A test that ended at its cut-off may outlast the model by a little.
  constexpr double kHarmlessShare = 0.01;
  if (problem.observations.empty() || problem.true_system) return "";
  const auto& timeline = *problem.observations.timeline;
  for (const auto& firing : assessment.firings) {
    if (!std::ranges::contains(problem.system->info().stops, firing.event, &StopCondition::name))
      continue;
    const auto times = timeline.times_of(firing.episode);
    const auto later = times.end() - std::ranges::upper_bound(times, firing.time);
    if (static_cast<double>(later - 1) <= kHarmlessShare * static_cast<double>(times.size()))
      continue;
    return fmt::format(
        "'{}' stops {} at {}, but {} measurements follow, and are compared with a model that "
        "stands still. Measured inputs already hold a test's cut-offs, so give those only to "
        "simulations and to predictions without measurements",
        firing.event, timeline.describe(firing.episode), time_text(problem, firing.time), later);
  }
  return "";
}

}  // namespace odeon
