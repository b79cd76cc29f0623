#include "odeon/core/solve/replay.h"

#include "odeon/core/solve/timers.h"
#include "odeon/core/solve/trajectories.h"

namespace odeon {

Replay::Replay(Scheme scheme) : scheme_(std::move(scheme)), record_(*scheme_.dynamics) {
  carry_.state = carry_.add(scheme_.dynamics->ode().size());
  carry_.shift = carry_.add(scheme_.dynamics->has_jumps() ? 1 : 0);
}

int64_t Replay::signal_columns() const {
  return record_.knot.offset + record_.knot.size * Knot(scheme_.dynamics->ode().inputs()).columns();
}

StepSpan Replay::span(const StepInputs& in) const {
  return {
      *scheme_.dynamics,      {.fitted = in.fitted, .fixed = in.fixed}, record_.from(in.signals),
      record_.to(in.signals), in.signals.slice(1, record_.knot.offset), record_.modes(in.signals)};
}

Tensor Replay::fraction(const StepInputs& in) const {
  return record_.fraction.size > 0 ? record_.fraction(in.signals)
                                   : at::ones_like(record_.from(in.signals));
}

/// `fraction` is undefined for a whole step.
Tensor Replay::integrate(const StepSpan& span, const Tensor& state, const Tensor& fraction) const {
  const auto& method = *scheme_.method;
  if (const auto& flow = scheme_.dynamics->ode().flow; flow.advance)
    return flow.advance(span.at(0.0, state).point, span.at(1.0, state).point, span.h());
  const StepNeeds needs{.error = scheme_.is_adaptive() && method.error.empty(),
                        .interpolant = fraction.defined()};
  const auto end_of = [&](const StepResult& step) {
    return fraction.defined() ? step.interpolant(fraction) : step.state;
  };
  const auto step = take_step(method, span.rate(), state, span.h(), needs);
  // A stiff method that `auto` turned to has no continuous adjoint.
  if (scheme_.options.gradient == GradientMethod::Backprop || method.is_stiff())
    return end_of(step);
  const auto linearised = linearised_along(span.rate(), state, step.state, span.h());
  return with_gradient_of(end_of(take_step(method, linearised, state, span.h(), needs)),
                          end_of(step));
}

/// The trigger acts where its guard is zero, so its time moves against the guard's change.
Tensor Replay::shift_of_trigger(const StepInputs& in, const Moment& moment,
                                const Tensor& chosen) const {
  const auto& dynamics = *scheme_.dynamics;
  const auto timers = Timers(dynamics.ode(), moment.point).nearest(moment.point.time);
  const auto guard =
      at::where(chosen, at::cat({dynamics.guards(moment), timers}, 1), 0).sum(1, true);
  const auto inverse_trend = record_.inverse_trend(in.signals);
  return at::where(inverse_trend == 0, 0, (guard.detach() - guard) * inverse_trend);
}

Tensor Replay::next_carry(const StepInputs& in) const {
  const auto& dynamics = *scheme_.dynamics;
  const auto over = span(in);
  if (!dynamics.is_hybrid()) return integrate(over, in.carry, {});

  const auto& signals = in.signals;
  const auto chosen =
      record_.trigger(signals) == at::arange(dynamics.triggers().columns(), at::kDouble);
  auto moment = over.at(0.0, carry_.state(in.carry));
  auto shift = carry_.shift(in.carry);
  if (dynamics.has_jumps()) {
    const auto state = moment.point.state;
    const auto rate = record_.rate(signals);
    moment.point.state = state - shift * rate;
    const auto next_shift =
        at::where(record_.is_caused(signals) != 0, shift, shift_of_trigger(in, moment, chosen));
    moment.point.state = state + (next_shift - shift) * rate;
    moment.point.time = moment.point.time + next_shift;
    moment.point.inputs = moment.point.inputs + next_shift * moment.input_slopes;
    shift = next_shift;
  }
  const auto state = dynamics.after(chosen & (record_.acts(signals) != 0), moment.point);
  const auto fraction = record_.fraction(signals);
  const auto has_length = over.h() > 0;
  // After a reset the old modes may make the rate singular, which autograd would turn into NaN.
  const auto end = integrate(over, at::where(has_length, state, state.detach()), fraction);
  return at::cat({at::where(has_length, dynamics.confined(over.at(fraction, end)), state), shift},
                 1);
}

Step Replay::step() const {
  return scheme_.dynamics->ode().step(
      carry_.columns(), signal_columns(),
      [replay = *this](const StepInputs& in) { return replay.next_carry(in); });
}

Step Replay::step_error() const {
  const auto error = [replay = *this](const StepInputs& in) {
    const auto whole = replay.span(in);
    const auto& method = *replay.scheme_.method;
    const auto share = replay.fraction(in);
    const auto part_from = [&](double start, double length, const Tensor& state) {
      const Rate rate = [&](const Tensor& fraction, const Tensor& y) {
        return whole.rate()(share * (start + length * fraction), y);
      };
      return take_step(method, rate, state, length * share * whole.h()).state;
    };
    const auto state = replay.carry_.state(in.carry);
    const auto change = part_from(0.5, 0.5, part_from(0, 0.5, state)) - part_from(0, 1, state);
    return at::where(whole.h() > 0, change.abs(), 0);
  };
  return scheme_.dynamics->ode().step(carry_.columns(), signal_columns(), error);
}

}  // namespace odeon
