#include "odeon/core/solve/step_span.h"

#include "odeon/core/solve/resolution.h"
#include "odeon/core/solve/trajectories.h"

namespace odeon {

StepSpan::StepSpan(const Dynamics& dynamics, Point constants, const Tensor& from, const Tensor& to,
                   const Tensor& knot, Tensor modes)
    : dynamics_(dynamics), begin_(std::move(constants)), h_(to - from), modes_(std::move(modes)) {
  const auto nudge = at::minimum(0.5 * h_, kTimeNudge * at::maximum(from.abs(), to.abs()));
  begin_.time = from + nudge;
  nudged_h_ = h_ - 2 * nudge;
  const auto& is_held = dynamics.ode().input_is_held;
  if (is_held.empty()) {
    begin_.inputs = input_slopes_ = h_.narrow(1, 0, 0);
    return;
  }
  const Knot ports(dynamics.ode().inputs());
  // Saying so lets a kernel compute whatever reads held inputs once for all stages.
  const auto holds = to_indices({is_held.begin(), is_held.end()}) == 1;
  input_slopes_ = at::where(holds, 0, ports.slopes(knot));
  begin_.inputs = at::where(holds, ports.values(knot),
                            ports.values(knot) + input_slopes_ * (from - ports.time(knot)));
}

Moment StepSpan::at(const Tensor& fraction, const Tensor& state) const {
  auto point = begin_;
  point.time = point.time + fraction * nudged_h_;
  point.state = state;
  if (input_slopes_.size(1) > 0)
    point.inputs =
        at::where(input_slopes_ == 0, point.inputs, point.inputs + fraction * h_ * input_slopes_);
  return {point, input_slopes_, modes_};
}

Rate StepSpan::rate(const Method& method) const {
  return [this, is_stiff = method.is_stiff()](const Tensor& fraction, const Tensor& state) {
    const auto moment = at(fraction, state);
    return is_stiff ? dynamics_.equations()(moment) : dynamics_.rate(moment);
  };
}

StepResult StepSpan::step(const Method& method, const Tensor& state, StepNeeds needs) const {
  auto result = take_step(method, rate(method), state, h_, needs, dynamics_.sparsity(method));
  if (method.is_stiff() && dynamics_.constraints() != nullptr && dynamics_.has_jumps())
    result.first_rate = dynamics_.rate(at(0.0, state));
  return result;
}

}  // namespace odeon
