#pragma once

#include "odeon/core/solve/dynamics.h"
#include "odeon/core/solve/stepper.h"

namespace odeon {

/// A hybrid system over the time of one step, in one mode. No knot lies inside it.
class StepSpan {
 public:
  /// `constants` has the fitted and the fixed values, and `knot` is the row of inputs in force.
  StepSpan(const Dynamics& dynamics, Point constants, const Tensor& from, const Tensor& to,
           const Tensor& knot, Tensor modes);

  const Tensor& h() const { return h_; }
  Moment at(const Tensor& fraction, const Tensor& state) const;
  Moment at(double fraction, const Tensor& state) const {
    return at(at::full_like(h_, fraction), state);
  }
  /// What this method steps with: a stiff one takes algebraic equations as they are.
  Rate rate(const Method& method) const;
  StepResult step(const Method& method, const Tensor& state, StepNeeds needs) const;

 private:
  const Dynamics& dynamics_;
  Point begin_;
  Tensor h_;
  Tensor nudged_h_;
  Tensor input_slopes_;
  Tensor modes_;
};

}  // namespace odeon
