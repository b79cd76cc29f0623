#pragma once

#include "odeon/core/solve/track.h"

namespace odeon {

/// The modes of one trajectory's guards: when they must change, and into what.
///
/// Rounding leaves a located guard a little off zero, on either side. So each has an offset, at
/// which it last changed its mode, and counts as crossed only once it is past that by more than
/// its noise.
///
/// A condition such as `min(x, 1) - 1` never gets past zero, so one that has been clear of zero is
/// stopped just short of it instead. It fires there, unless its trend has faded on the way: it then
/// only tends to zero or touches it, and fires if it is later pushed past. A guard at the zero of a
/// root stops short too, since the shift of its time is 0 / 0 at the zero itself.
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
    /// It rests in a junction, where nothing else is due, and is to be read as written.
    Tensor is_stranded;
  };
  Survey survey() const;

  /// Gives the `first` guard its next mode, and any that are stranded with it. Tells whether that
  /// takes a state onto a limit.
  Tensor change_mode(const Survey& survey, const Tensor& first) const;

  /// `[guards]`: true for those of this port.
  Tensor among(Port guards) const;

 private:
  Tensor among(const Junction& junction) const;
  Tensor noise() const;
  Tensor least_push() const;
  Tensor has_cleared() const;
  Tensor stops_short() const;
  Tensor margins(const Tensor& values, const Tensor& pushes) const;
  Tensor margin_noise() const;
  Tensor crossed_guards(const Tensor& crossed_margins) const;
  void note_sizes(const Moment& moment, const Tensor& values, const Tensor& pushes,
                  double fading) const;
  void note_clearance(const Tensor& values) const;
  void pass_over_faded(const Survey& survey) const;
  Tensor in_junctions(const Tensor& rests) const;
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
  Cell was_clear_;     ///< One that stops short has been well away from zero in its present mode.
  Cell faded_trends_;  ///< At the end of a step that was cut, trends up to this count as faded.
};

}  // namespace odeon
