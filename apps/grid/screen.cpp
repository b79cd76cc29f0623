#include "odeon/apps/grid/screen.h"

namespace odeon::grid {

double stable_step(double step, double fastest_rate, double span, const SearchOptions& options) {
  constexpr double kMostSteps = 1e6;
  // RK4 is stable up to 2.78.
  constexpr double kStepTimesRate = 2;
  const double chosen = options.step.value_or(std::min(step, kStepTimesRate / fastest_rate));
  options.place.require(span / chosen <= kMostSteps,
                        "steps of {:.3g} s are more than {:g} to the end; check the smallest H and "
                        "time constants, and the settings step and end",
                        chosen, kMostSteps);
  return chosen;
}

}  // namespace odeon::grid
