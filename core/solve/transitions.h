#pragma once

#include "odeon/core/solve/guard_watch.h"

namespace odeon {

/// Lets the triggers that are due at one instant act, one after another.
///
/// Events fire in the order of the Ode's list. Limits and thresholds that one of them jumps across
/// settle before the next. Taking them singly gives each its own term in the gradient, also where
/// several coincide.
class Transitions {
 public:
  Transitions(const Track& track, const GuardWatch& guards);

  /// Returns once nothing is due, or the triggers pile up.
  void settle(const std::function<void()>& after_each) const;
  /// The time of the next timed event, as `settle` last found it.
  Tensor next_timer() const { return *next_timer_; }
  /// How often a trigger has acted.
  Tensor actions() const { return *actions_; }
  /// Whether several triggers in a row have come with next to no time between them.
  Tensor is_chattering() const { return *piled_ > 4 * triggers_.columns(); }
  /// A step has run its whole length, so nothing is piling up.
  void note_progress() const { piled_.set(0); }

 private:
  Tensor choose(const GuardWatch::Survey& survey, const Tensor& due_timers) const;
  void act(const GuardWatch::Survey& survey, const Tensor& chosen, const Tensor& timer_times) const;
  void keep_record(const GuardWatch::Survey& survey, const Tensor& chosen, const Tensor& trigger,
                   const Tensor& acts) const;
  void check_pile_up(const GuardWatch::Survey& survey, const Tensor& chosen, const Tensor& trigger,
                     const Tensor& fires) const;

  const Track& track_;
  const GuardWatch& guards_;
  const Triggers& triggers_;
  Cell timers_done_;  ///< Each timer has fired for all times up to this.
  Cell next_timer_;
  Cell was_due_;     ///< The conditions whose events wait for their turn.
  Cell last_times_;  ///< When each trigger last acted.
  Cell piled_;       ///< How many in a row have come too soon after that.
  Cell actions_;
  Cell last_stranded_;  ///< When thresholds last were.
};

}  // namespace odeon
