#pragma once

#include "odeon/core/solve/bend_watch.h"
#include "odeon/core/solve/solver_options.h"

namespace odeon {

/// Judges each adaptive step by its error, and chooses the next.
///
/// While gradients are taken, a perturbation of the states and the fitted values is carried along,
/// and its error is controlled too. Otherwise steps would grow where the states rest, and spoil the
/// gradient.
class StepControl {
 public:
  StepControl(const Track& track, const Method& method, const SolverOptions& options);

  /// Takes a step from the present state to `to`, and sets the next length.
  struct Attempt {
    StepResult result;
    Tensor is_accepted;
  };
  Attempt attempt(const Tensor& to, const Tensor& modes, bool needs_interpolant,
                  bool may_keep_records) const;

  /// A switch can start a transient in any direction, so the perturbation starts again.
  void restart_perturbation(const Tensor& restarts) const;
  /// Where guards keep cutting steps short, steps shrink to about twice the time between crossings.
  /// A guard may swing quickly while the states are straight, as the sine of an angle does.
  void note_crossing(const Tensor& has_crossed, const Tensor& fraction, const Tensor& h) const;
  /// After an accepted step: shortens the next where the argument of a root is running out. Error
  /// control loses sight of it below `atol`, and the time of its end rests on those last steps.
  void approach_roots(const StepSpan& span, const StepResult& result) const;
  /// After an accepted step of length `h`: whether a stiff method would be cheaper from here.
  Tensor proves_stiff(const StepResult& result, const Tensor& h, const Tensor& stop) const;

 private:
  Tensor error_ratio(const StepResult& result, const Tensor& h, const Tensor& is_shortest) const;
  void choose_length(const Tensor& h, const Tensor& ratio) const;

  const Track& track_;
  const Method& method_;
  const SolverOptions& options_;
  Cell peaks_;  ///< The largest size of each state so far.
  Cell perturbation_, perturbation_peaks_;
  Cell rejections_;  ///< In a row.
  Cell roundings_;   ///< For each state, an error that shorter steps did not get rid of.
  /// Where the perturbation keeps steps short, the states alone do not show that they are stiff.
  Cell perturbed_eigenvalue_;
  Cell stiff_steps_;
  Cell root_peaks_;
  std::optional<BendWatch> bend_watch_;
};

/// Time itself has no more digits than this.
Tensor shortest_step(const Track& track);
/// `[batch, 1]`
Tensor all_finite(const Tensor& values);

}  // namespace odeon
