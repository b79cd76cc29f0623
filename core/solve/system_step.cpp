#include "odeon/core/solve/system_step.h"

#include "odeon/core/solve/stepper.h"

namespace odeon {
namespace {

/// The system over the span of one step.
class StepSpan {
 public:
  StepSpan(const SystemStep& spec, const StepInputs& in, bool moving_switches)
      : spec_(spec),
        system_(*spec.system),
        in_(in),
        limited_(!system_.options().min.empty() || !system_.options().max.empty()),
        start_(in.signals.narrow(1, 0, 1)),
        h_(in.signals.narrow(1, 1, 1)),
        overshoot_(at::zeros_like(in.carry)) {
    const auto nudge =
        at::minimum(0.5 * h_, kTimeNudge * at::maximum(start_.abs(), (start_ + h_).abs()));
    start_ = start_ + nudge;
    inner_h_ = h_ - 2 * nudge;
    if (!moving_switches) return;
    // Zero in value, but it lets the gradient see that a switching time depends on fitted values.
    const auto groups = in.signals.slice(1, spec.plain_signals()).chunk(3, 1);
    const auto stretch = ((in.fitted - groups[0]) * (groups[2] - groups[1])).sum(1, true);
    h_ = h_ + (stretch - stretch.detach());
  }

  StepResult take(bool estimate) {
    const Rate rate = [&](const Tensor& fraction, const Tensor& state) {
      return limited_rate(fraction, state);
    };
    const auto step = [&](const Rate& f, const Tensor& state) {
      return (spec_.adaptive ? estimated_step : plain_step)(*spec_.method, f, state, h_);
    };
    StepResult result;
    if (spec_.flow.advance) {
      result.state = spec_.flow.advance(point(at::zeros_like(h_), in_.carry),
                                        point(at::ones_like(h_), in_.carry), h_);
    } else if (spec_.gradient == GradientMethod::Adjoint && !estimate) {
      result.state = with_continuous_adjoint(
          [&](const Rate& f, const Tensor& y) { return step(f, y).state; }, rate, in_.carry, h_);
    } else {
      result = step(rate, in_.carry);
    }
    for (size_t event = 0; event < system_.options().events.size(); ++event)
      result.state = after_event(event, result.state);
    if (limited_)
      result.state = within(limits(point(at::ones_like(h_), result.state)), result.state);
    return result;
  }

  const Tensor& overshoot() const { return overshoot_; }

 private:
  using Limits = std::pair<Tensor, Tensor>;

  Point point(const Tensor& fraction, const Tensor& state) const {
    const auto count = system_.columns(System::Home::Input);
    auto inputs = in_.signals.narrow(1, 2, count);
    if (count > 0) inputs = inputs + fraction * in_.signals.narrow(1, 2 + count, count);
    return {start_ + fraction * inner_h_, state, in_.fitted, in_.fixed, inputs};
  }

  Limits limits(const Point& at) const {
    return {system_.for_states("min", at::full_like(at.state, -INFINITY), at, {}),
            system_.for_states("max", at::full_like(at.state, INFINITY), at, {})};
  }

  Tensor within(const Limits& bounds, const Tensor& state) {
    auto kept = at::where(state > bounds.second, bounds.second,
                          at::where(state < bounds.first, bounds.first, state));
    overshoot_ = at::maximum(overshoot_, (state - kept).abs().detach());
    return kept;
  }

  /// A state that began the step at a limit stays there while it is pushed outwards. One that
  /// arrives during the step runs on and is cut back at the end, which ties it to the limit
  /// exactly.
  Tensor limited_rate(const Tensor& fraction, const Tensor& state) {
    auto at = point(fraction, state);
    if (!limited_) return system_.rhs(at, spec_.networks);
    const auto bounds = limits(at);
    at.state = within(bounds, state);
    const auto rate = system_.rhs(at, spec_.networks);
    const auto held_high = (in_.carry >= bounds.second) & (state >= bounds.second) & (rate > 0);
    const auto held_low = (in_.carry <= bounds.first) & (state <= bounds.first) & (rate < 0);
    return at::where(held_high | held_low, 0, rate);
  }

  /// Places the event by linear interpolation, so that gradients see its time move. Step control
  /// makes the step that holds it short.
  Tensor after_event(size_t event, const Tensor& end) {
    const auto condition = [&](const Point& at) {
      return system_.values({with_role("event", std::to_string(event))}, at, spec_.networks);
    };
    const auto before = condition(point(at::zeros_like(h_), in_.carry));
    const auto after = condition(point(at::ones_like(h_), end));
    const auto fires = (before >= 0) & (after < 0);
    const auto fraction = at::where(fires, before, 0) / at::where(fires, before - after, 1);
    const auto at_event = point(fraction, in_.carry + fraction * (end - in_.carry));
    const auto reset =
        system_.for_states(fmt::format("set{}", event), at_event.state, at_event, spec_.networks);
    overshoot_ = at::maximum(overshoot_, at::where(fires, (end - in_.carry).abs(), 0).detach());
    return at::where(
        fires, reset + (1 - fraction) * h_ * system_.rhs(point(fraction, reset), spec_.networks),
        end);
  }

  const SystemStep& spec_;
  const System& system_;
  const StepInputs& in_;
  bool limited_;
  Tensor start_;
  Tensor h_;
  Tensor inner_h_;
  Tensor overshoot_;
};

Tensor attempt_outputs(const SystemStep& spec, const StepInputs& in, bool dense) {
  StepSpan span(spec, in, false);
  const auto result = span.take(true);
  const auto outputs = at::cat({result.state, result.error, span.overshoot(), result.stiffness}, 1);
  return dense ? at::cat({outputs, result.dense}, 1) : outputs;
}

Tensor probed_outputs(const SystemStep& spec, const StepInputs& in) {
  const auto states = spec.system->states();
  const Variable moved(at::cat({in.carry.narrow(1, 0, states), in.fitted}, 1));
  const auto outputs = attempt_outputs(
      spec,
      {moved.value().narrow(1, 0, states), moved.value().slice(1, states), in.fixed, in.signals},
      false);
  // Unequal weights, so that the effects of two fitted values do not cancel.
  const auto fitted_direction = at::where(in.fitted == 0, 1, in.fitted) *
                                at::arange(in.fitted.size(1), at::kDouble).add(2).rsqrt();
  const auto direction = at::cat({in.carry.slice(1, states), fitted_direction}, 1);
  return at::cat({outputs, moved.derivative(outputs.narrow(1, 0, 2 * states), direction)}, 1);
}

}  // namespace

Step SystemStep::advance() const {
  const auto signals =
      plain_signals() + (moving_switches ? 3 * system->columns(System::Home::Fitted) : 0);
  return system->step(networks, system->states(), signals, [spec = *this](const StepInputs& in) {
    return StepSpan(spec, in, spec.moving_switches).take(false).state;
  });
}

Step SystemStep::attempt(bool probe) const {
  return system->step(networks, system->states() * (probe ? 2 : 1), plain_signals(),
                      [spec = *this, probe](const StepInputs& in) {
                        return probe ? probed_outputs(spec, in)
                                     : attempt_outputs(
                                           spec, in, has_dense_output(*spec.method, *spec.system));
                      });
}

}  // namespace odeon
