#include "odeon/core/solve/replay.h"

#include "odeon/core/solve/timers.h"
#include "odeon/core/solve/trajectories.h"

namespace odeon {

Replay::Replay(Scheme scheme) : scheme_(std::move(scheme)), record_(*scheme_.dynamics) {
  carry_.state = carry_.add(scheme_.dynamics->ode().size());
  carry_.shift = carry_.add(scheme_.dynamics->has_jumps() ? 1 : 0);
  carry_.due_shifts = carry_.add(record_.was_due.size);
}

Tensor Replay::carry_of(const Tensor& states) const {
  const auto shifts = carry_.columns() - carry_.state.size;
  return shifts > 0 ? at::constant_pad_nd(states, {0, shifts}) : states;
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
  const auto step = span.step(method, state, needs);
  // A stiff method that `auto` turned to has no continuous adjoint.
  if (scheme_.options.gradient == GradientMethod::Backprop || method.is_stiff())
    return end_of(step);
  const auto linearised = linearised_along(span.rate(method), state, step.state, span.h());
  return with_gradient_of(end_of(take_step(method, linearised, state, span.h(), needs)),
                          end_of(step));
}

/// The next `shift` and `due_shifts`. A trigger acts where its guard is zero, so its time moves
/// against the guard's change.
std::pair<Tensor, Tensor> Replay::next_shifts(const StepInputs& in, const Moment& moment,
                                              const Tensor& chosen) const {
  const auto& dynamics = *scheme_.dynamics;
  const auto& conditions = dynamics.triggers().conditions;
  const auto shift_from = [](const Tensor& guard, const Tensor& inverse_trend) {
    return at::where(inverse_trend == 0, 0, (guard.detach() - guard) * inverse_trend);
  };
  const auto timers = Timers(dynamics.ode(), moment.point).nearest(moment.point.time);
  const auto guards = at::cat({dynamics.guards(moment), timers}, 1);
  const auto last = carry_.shift(in.carry);
  const auto shift = at::where(
      record_.is_caused(in.signals) != 0, last,
      shift_from(at::where(chosen, guards, 0).sum(1, true), record_.inverse_trend(in.signals)));
  if (carry_.due_shifts.size == 0) return {shift, carry_.due_shifts(in.carry)};

  const auto inverse_trends = record_.due_inverse_trends(in.signals);
  const auto fresh =
      at::where(inverse_trends == 0, last, shift_from(conditions(guards), inverse_trends));
  const auto due = at::where(record_.was_due(in.signals) != 0, carry_.due_shifts(in.carry), fresh);
  const auto fires = conditions(chosen);
  return {at::where(any_column(fires), at::where(fires, due, 0).sum(1, true), shift), due};
}

Tensor Replay::next_carry(const StepInputs& in) const {
  const auto& dynamics = *scheme_.dynamics;
  const auto over = span(in);
  if (dynamics.projects()) {
    const auto end = integrate(over, dynamics.confined(over.at(0.0, in.carry)), {});
    return dynamics.confined(over.at(1.0, end));
  }
  const auto& signals = in.signals;
  const auto has_length = over.h() > 0;
  const auto* constraints = dynamics.constraints();
  const auto solved = [&](const Moment& at) {
    return constraints->solved(dynamics.equations(), at, record_.algebraic(signals));
  };
  // A record without length may start from a mere guess, at which the equations are singular.
  const auto startable = [&](const Tensor& state) {
    if (constraints == nullptr) return state;
    return at::where(has_length, state, constraints->with_part(state, record_.algebraic(signals)));
  };
  if (!dynamics.is_hybrid()) {
    const auto end = integrate(over, startable(in.carry), {});
    return constraints == nullptr ? end : solved(over.at(1.0, end));
  }

  const auto chosen =
      record_.trigger(signals) == at::arange(dynamics.triggers().columns(), at::kDouble);
  auto moment = over.at(0.0, carry_.state(in.carry));
  auto shift = carry_.shift(in.carry);
  auto due_shifts = carry_.due_shifts(in.carry);
  if (dynamics.has_jumps()) {
    const auto state = moment.point.state;
    const auto rate = record_.rate(signals);
    moment.point.state = state - shift * rate;
    Tensor next_shift;
    std::tie(next_shift, due_shifts) = next_shifts(in, moment, chosen);
    moment.point.state = state + (next_shift - shift) * rate;
    moment.point.time = moment.point.time + next_shift;
    moment.point.inputs = moment.point.inputs + next_shift * moment.input_slopes;
    shift = next_shift;
  }
  const auto state = dynamics.after(chosen & (record_.acts(signals) != 0), moment.point);
  const auto fraction = record_.fraction(signals);
  // After a reset the old modes may make the rate singular, which autograd would turn into NaN.
  const auto begin = startable(at::where(has_length, state, state.detach()));
  auto end = over.at(fraction, integrate(over, begin, fraction));
  auto next = at::where(has_length, dynamics.confined(end), state);
  if (constraints != nullptr) {
    // Without length, the time is that of the trigger before. A trigger's own record solves
    // nothing.
    end.point.time = at::where(has_length, end.point.time, moment.point.time);
    end.point.inputs = at::where(has_length, end.point.inputs, moment.point.inputs);
    end.point.state = at::where(has_length, next, moment.point.state);
    next = at::where(record_.trigger(signals) == Record::kNoTrigger, solved(end), next);
  }
  return at::cat({next, shift, due_shifts}, 1);
}

Step Replay::step() const {
  return scheme_.step(carry_.columns(), signal_columns(),
                      [replay = *this](const StepInputs& in) { return replay.next_carry(in); });
}

Step Replay::step_error() const {
  const auto error = [replay = *this](const StepInputs& in) {
    const auto whole = replay.span(in);
    const auto& method = *replay.scheme_.method;
    const auto share = replay.fraction(in);
    const auto part_from = [&](double start, double length, const Tensor& state) {
      const Rate rate = [&](const Tensor& fraction, const Tensor& y) {
        return whole.rate(method)(share * (start + length * fraction), y);
      };
      return take_step(method, rate, state, length * share * whole.h(), {},
                       replay.scheme_.dynamics->sparsity(method))
          .state;
    };
    const auto state = replay.carry_.state(in.carry);
    const auto change = part_from(0.5, 0.5, part_from(0, 0.5, state)) - part_from(0, 1, state);
    return at::where(whole.h() > 0, change.abs(), 0);
  };
  return scheme_.step(carry_.columns(), signal_columns(), error);
}

}  // namespace odeon
