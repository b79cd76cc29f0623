#pragma once

#include "odeon/core/compile/control.h"
#include "odeon/core/solve/time_formulas.h"

namespace odeon {

/// The columns that follow the Ode's fixed ones.
struct BreakArguments : Ports {
  Port start = add(1);
  Port end = add(1);
  Port longest_step = add(1);  ///< 0 to find the switches alone.
};

/// The program that logs, in order, the times at which steps must end for the sake of these
/// formulas: each switch, and enough others that no pulse or wave is shorter than a few steps. Both
/// come from bounds on whole intervals, so no feature can lie between samples. It gives up after
/// `most_breaks`.
Program break_search(const Ode& ode, const TimeFormulas& formulas, int64_t most_breaks);

}  // namespace odeon
