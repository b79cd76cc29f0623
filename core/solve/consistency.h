#pragma once

#include "odeon/core/solve/track.h"

namespace odeon {

/// Keeps one trajectory's algebraic variables solved, by a damped Newton iteration: at the start,
/// after each step, and wherever an input, a mode or a state has jumped.
class Consistency {
 public:
  explicit Consistency(const Track& track);

  /// With the equations as they are written, before the guards have modes.
  void solve_first_guess() const;
  /// At the present time, or within rounding of it, with a record for the replay.
  void restore(const Moment& moment) const;

  struct StepEnd {
    Tensor state;
    Tensor solution;  ///< For the record.
  };
  /// A step that a guard has cut keeps its interpolated state, at which that guard is zero.
  StepEnd end_step(const Moment& end, const Tensor& has_crossed) const;
  /// The state with its algebraic variables solved, for a result between steps.
  Tensor solved(const Moment& at) const;

 private:
  struct Found {
    Tensor z;
    Tensor is_solved;
  };
  Found newton(const MomentFunction& equations, const Moment& at, const Tensor& most_rounds) const;
  /// Continuation from the last solution: the equations before a jump are blended into those after.
  Found across_jump(const Moment& after) const;
  /// Ends the trajectory, and gives NaN, if none was found.
  Tensor required(const Found& found) const;
  Tensor solution(const MomentFunction& equations, const Moment& at) const;
  void remember(const Moment& moment) const;

  const Track& track_;
  const Constraints& constraints_;
  Cell slack_;  ///< How far each variable was left from its solution, at a guard.
  /// Where the equations were last solved. The time is NaN until then.
  Cell last_time_, last_state_, last_inputs_, last_modes_;
};

/// Whether a step has gone over to another solution of the algebraic equations.
Tensor leaves_its_branch(const Track& track, const Moment& begin, const Moment& end);

}  // namespace odeon
