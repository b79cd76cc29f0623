#pragma once

#include "odeon/core/solve/march.h"
#include "odeon/core/solve/step_span.h"

namespace odeon {

/// Repeats the records of a march as a Step, which every executor can differentiate.
///
/// The signals are a Record, with the row of its knot in place of that row's number. Lengths and
/// modes are given, so the step has no branches. The time of a trigger still moves with the
/// unknowns: the carry holds that shift, which is zero in value, and the states are moved along
/// their rates by it before and after the trigger acts. That gives the jump in their derivatives
/// (the saltation matrix; Hiskens and Pai, IEEE Transactions on Circuits and Systems I 47, 2000).
class Replay {
 public:
  explicit Replay(Scheme scheme);

  struct Carry : Ports {
    Port state;
    Port shift;
    Port due_shifts;  ///< For each condition, the shift at which its event became due.
  };
  const Carry& carry() const { return carry_; }
  /// The carry that starts with these states, or rows that are laid out like it.
  Tensor carry_of(const Tensor& states) const;
  const Record& record() const { return record_; }
  int64_t signal_columns() const;

  Step step() const;
  /// From the same inputs to how far the states move when the step is taken in two halves.
  Step step_error() const;
  /// The system over the time of the record in these signals.
  StepSpan span(const StepInputs& in) const;
  /// The share of that time which it takes.
  Tensor fraction(const StepInputs& in) const;

 private:
  Tensor next_carry(const StepInputs& in) const;
  Tensor integrate(const StepSpan& span, const Tensor& state, const Tensor& fraction) const;
  std::pair<Tensor, Tensor> next_shifts(const StepInputs& in, const Moment& moment,
                                        const Tensor& chosen) const;

  Scheme scheme_;
  Carry carry_;
  Record record_;
};

}  // namespace odeon
