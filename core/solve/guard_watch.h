#pragma once

#include "odeon/core/solve/track.h"

namespace odeon {

/// The modes of one trajectory's guards: when they must change, and into what.
///
/// Rounding leaves a located guard a little off zero, on either side. So each has an offset, at
/// which it last changed its mode, and counts as crossed only once it is past that by more than
/// its noise.
class GuardWatch {
 public:
  explicit GuardWatch(const Track& track);

  Tensor modes() const { return *modes_; }

  /// The fraction of an accepted step at which the first guard is crossed, or 1, and whether one
  /// is. Pushes cost a rate each. Without `samples_pushes`, they are computed inside the step only
  /// if one has turned by its end.
  std::pair<Tensor, Tensor> follow(const StepSpan& span, const StepResult& step,
                                   bool samples_pushes) const;

  /// The guards at one instant. Each tensor but the first two is `[batch, guards]`.
  struct Survey {
    Moment moment;
    Tensor rate;
    Tensor values;
    Tensor trends;  ///< Their rates of change.
    Tensor noise;
    Tensor from_below, from_above;
    Tensor is_at_zero;  ///< One that is due elsewhere has jumped.
    /// Its time then moves with the unknowns. Any other shares the time of its cause.
    Tensor runs_through_zero;
    Tensor is_due;
    Tensor fires;
  };
  Survey survey() const;

  /// Gives the `chosen` guard its next mode, and tells whether that takes a state onto a limit.
  Tensor change_mode(const Survey& survey, const Tensor& chosen) const;

  /// `[guards]`: true for those of this port.
  Tensor among(Port guards) const;

 private:
  Tensor noise() const;
  Tensor least_push() const;
  Tensor margins(const Tensor& values, const Tensor& pushes) const;
  Tensor margin_noise() const;
  Tensor crossed_guards(const Tensor& crossed_margins) const;
  void note_sizes(const Moment& moment, const Tensor& values, const Tensor& pushes,
                  double fading) const;
  Tensor modes_by_sign(const Tensor& values) const;
  Tensor mode_at_zero(const Survey& survey) const;

  const Track& track_;
  const Triggers& triggers_;
  Cell modes_;
  Cell offsets_;
  Cell sizes_, push_sizes_;  ///< The largest of late, which tell the noise.
  Cell values_, pushes_;     ///< At the present time.
  /// A guard stays due until its turn comes, whatever others do to the state before it.
  Cell is_pending_;
  /// The state has left sliding for a side on which, up to rounding, the guard is still. Like one
  /// that has overshot, it stays on that side whatever the other does.
  Cell is_caught_;
};

}  // namespace odeon
