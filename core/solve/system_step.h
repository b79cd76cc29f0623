#pragma once

#include <limits>
#include <memory>

#include "odeon/core/solve/methods.h"
#include "odeon/core/solve/solver_options.h"
#include "odeon/core/system/system.h"

namespace odeon {

/// One solver step of a system, with its limits and events, as a Step for any executor.
///
/// The signals are t, h, the inputs at t and their changes over the step. With `moving_switches`,
/// three more groups follow, each with one signal per fitted column: its present value, and the
/// derivatives along it of the step's start and of its end.
struct SystemStep {
  std::shared_ptr<const System> system;
  Networks networks;
  const Method* method;
  bool adaptive;
  bool moving_switches = false;
  GradientMethod gradient = GradientMethod::Backprop;
  FlowMap flow;

  /// From the states to the next states.
  Step advance() const;

  /// From the states to: the next states; their truncation error; how far they went past a limit
  /// or an event; and two columns of stiffness.
  ///
  /// Where there is dense output, StepResult::dense follows, unless there is a probe.
  ///
  /// With `probe`, the carry also holds a perturbation of the states. It is carried through the
  /// step, together with a perturbation of the fitted values, and follows in the outputs with its
  /// own error. Controlling that error keeps gradients right where the states are at rest.
  Step attempt(bool probe) const;

  int64_t plain_signals() const { return 2 + 2 * system->columns(System::Home::Input); }
};

/// Limits and events bend a step in ways that its interpolant does not know.
inline bool has_dense_output(const Method& method, const System& system) {
  return !method.bulge.empty() && system.options().is_smooth();
}

/// Stages are evaluated this far inside a step, relative to |t|, so that a formula that jumps at
/// either end is seen from the step's own side.
constexpr double kTimeNudge = 16 * std::numeric_limits<double>::epsilon();
/// Relative to |t|, for adaptive steps.
constexpr double kShortestStep = 4 * kTimeNudge;

}  // namespace odeon
