#pragma once

#include <optional>

#include "odeon/core/compile/control.h"
#include "odeon/core/solve/march_layout.h"
#include "odeon/core/solve/step_span.h"

namespace odeon {

/// One trajectory's place on its course, inside the program that chooses its steps.
class Track {
 public:
  /// Without `keeps_records`, the arguments tell whether it does. Without `has_states`, only
  /// time passes.
  Track(Control& control, const Dynamics& dynamics, const StepInputs& in,
        std::optional<bool> keeps_records, bool has_states);

  Control& control;
  const Dynamics& dynamics;
  const MarchArguments ports;
  const Tensor arguments;
  const Point constants;
  const Tensor longest_step;
  const Tensor keeps_records;

  const Cell time;
  const Cell state;
  const Cell h;  ///< The length that the next step should have.
  const Cell outcome;
  const Cell culprit;

  Tensor number(double value) const { return at::full_like(longest_step, value); }
  Tensor is_running() const { return *outcome == static_cast<double>(Outcome::Running); }
  /// Only the first reason counts.
  void end_if(const Tensor& condition, Outcome reason) const;
  Tensor end() const { return ports.end(arguments); }
  /// Triggers and outputs that are closer than this happen at one time.
  Tensor coincidence() const;

  /// Goes on after its last output, or with a stiff method, from the first rows of new tables.
  void resume() const;
  /// Moves past the knots and breaks that it has reached, and tells whether there were any.
  Tensor pass_stops() const;
  /// The next knot or break, or the end, or where `lands_on_outputs` holds, the next output.
  Tensor next_stop(const Tensor& lands_on_outputs) const;
  /// Logs `state_at(time)` for the outputs up to `until`.
  void write_results(const Tensor& until,
                     const std::function<Tensor(const Tensor&)>& state_at) const;
  Tensor next_output() const { return *output_time_; }
  Tensor has_all_results() const { return *output_time_ == INFINITY; }

  StepSpan span(const Tensor& from, const Tensor& to, const Tensor& modes,
                const Tensor& fitted = {}) const;
  /// Just after the present time.
  Moment moment(const Tensor& modes) const;

  /// What a Record says beside its times. Whatever is undefined has the value of a plain step.
  struct Details {
    Tensor modes, fraction, rate, trigger, acts, inverse_trend, is_caused;
    Tensor was_due, due_inverse_trends;
    Tensor algebraic;
  };
  void keep_record(const Tensor& from, const Tensor& to, const Details& details) const;
  /// Logs the results that are left, and how it ended.
  void finish(const Tensor& modes, const Tensor& last_h, const Tensor& steps) const;

 private:
  Tensor time_in(MarchTable table, const Tensor& row) const;

  bool has_inputs_;
  Cell records_;
  Cell output_, output_time_;
  Cell break_, break_time_;
  Cell knot_number_, knot_, knot_time_;  ///< The row in force, and the time of the next.
};

/// A function is rounded like the states in it. Its change along this direction tells by how much,
/// since the weights keep the states from cancelling.
inline Tensor unevenly(const Tensor& state) {
  return state * at::arange(state.size(1), at::kDouble).sin().mul(0.5).add(1);
}

/// The end of the next of the fewest equal steps to `stop` that are no longer than `step`.
Tensor even_step_end(const Tensor& time, const Tensor& stop, const Tensor& step);

}  // namespace odeon
