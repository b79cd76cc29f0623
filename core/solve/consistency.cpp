#include "odeon/core/solve/consistency.h"

#include "odeon/core/solve/branch.h"
#include "odeon/core/solve/step_control.h"

namespace odeon {
namespace {

/// From far up an exponential, as in a diode, each round gains only a factor of e.
constexpr double kMostNewtonRounds = 300;
constexpr double kLeastDamping = 1e-30;
/// The next correction would be the square of this.
constexpr double kSolved = 1e-9;
/// Corrections below these shares of a variable and of the largest state may be mere rounding.
constexpr double kOwnNoise = 1e-6;
constexpr double kSharedNoise = 1e-14;
/// Ill-conditioned equations have up to this many times that, which shows after so many rounds.
constexpr double kMostNoiseGain = 1e5;
constexpr double kRoundsOfDoubt = 60;

/// A part of a jump that takes more Newton rounds than this is too long.
constexpr double kRoundsOfAPart = 80;
/// This share of a jump is taken whatever its slopes do, since it holds a kink.
constexpr double kShortestShare = 1e-10;
constexpr double kMostParts = 2000;

Tensor largest_of(const Tensor& values) { return values.abs().amax(1, true); }

Moment with_variables(const Constraints& constraints, const Moment& at, const Tensor& z) {
  return at.with_state(constraints.with_part(at.point.state, z));
}

}  // namespace

Tensor leaves_its_branch(const Track& track, const Moment& begin, const Moment& end) {
  const auto& constraints = *track.dynamics.constraints();
  const auto equations = track.dynamics.equations();
  const auto changes_sign = constraints.part(begin.point.state * end.point.state) < 0;
  const auto has_left = track.control.cell(track.number(0));
  track.control.when(any_column(changes_sign), [&] {
    has_left.set(
        BranchTest(constraints, {equations, begin}, {equations, end}).changes_over_at_zero());
  });
  return has_left.is_set();
}

Consistency::Consistency(const Track& track)
    : track_(track),
      constraints_(*track.dynamics.constraints()),
      slack_(track.control.cell(at::zeros_like(constraints_.part(*track.state)))),
      last_time_(track.control.cell(track.number(NAN))),
      last_state_(track.control.cell(*track.state)),
      last_inputs_(track.control.cell(track.number(0).expand({-1, track.dynamics.ode().inputs()}))),
      last_modes_(track.control.cell(
          track.number(0).expand({-1, track.dynamics.triggers().mode_columns()}))) {}

Consistency::Found Consistency::newton(const MomentFunction& equations, const Moment& at,
                                       const Tensor& most_rounds) const {
  auto& control = track_.control;
  const auto z = control.cell(constraints_.part(at.point.state));
  const auto rounds = control.cell(track_.number(0));
  const auto is_solved = control.cell(track_.number(0));
  const auto last_size = control.cell(track_.number(INFINITY));
  const auto with = [&](const Tensor& values) { return with_variables(constraints_, at, values); };
  const auto newton_round = [&] {
    const auto start = *z;
    const auto linear = constraints_.linearise(equations, with(start), false);
    const auto correction = linear.slopes.solve(constraints_.part(linear.equations));
    const auto own_noise = kOwnNoise * start.abs();
    const auto shared_noise = kSharedNoise * largest_of(with(start).point.state) + 1e-100;
    const auto size = largest_of(correction / (own_noise + shared_noise));
    const auto is_finite = all_finite(correction);

    // The step is halved until the next correction is smaller (Deuflhard, Newton Methods for
    // Nonlinear Problems, section 3.3).
    const auto damping = control.cell(track_.number(1));
    const auto is_large = any_column(correction.abs() > own_noise + kMostNoiseGain * shared_noise);
    const auto is_doubtful =
        control.cell(is_finite & (is_large | any_column(start * (start - correction) < 0)));
    control.repeat([&] { return is_doubtful.is_set(); },
                   [&] {
                     const auto trial = with(start - *damping * correction);
                     const auto next = linear.slopes.solve(constraints_.part(equations(trial)));
                     const auto gains = (~is_large | (largest_of(next) < largest_of(correction))) &
                                        ~passes_a_pole(constraints_, start, {equations, trial});
                     is_doubtful.set(~gains & (*damping > kLeastDamping));
                     damping.set(at::where(gains, *damping, 0.5 * *damping));
                   });
    // Where the slopes are singular, as those of z^2 are at 0, any other guess may do better.
    const auto is_stuck = ~is_finite | (*damping <= kLeastDamping);
    const auto elsewhere = start + 0.01 * unevenly(start.abs() + 1);
    z.set(at::where(is_stuck, elsewhere, start - *damping * correction));
    const auto has_converged = ~any_column(correction.abs() > kSolved * start.abs());
    const auto may_be_noise = (size <= 1) | (~is_large & (*rounds > kRoundsOfDoubt));
    const auto has_stalled = may_be_noise & (size > 0.9 * *last_size);
    is_solved.set(is_finite & (has_converged | has_stalled | (size < 1e-30)));
    last_size.set(size);
    rounds.increment();
  };
  control.repeat([&] { return ~is_solved.is_set() & (*rounds < most_rounds); }, newton_round);
  return {*z, is_solved.is_set()};
}

Consistency::Found Consistency::across_jump(const Moment& after) const {
  auto& control = track_.control;
  const auto equations = track_.dynamics.equations();
  auto before = after.with_state(*last_state_);
  before.point.time = *last_time_;
  before.point.inputs = *last_inputs_;
  before.modes = *last_modes_;
  const auto blend = [&](const Tensor& share) -> MomentFunction {
    return [&, share](const Moment& at) {
      const auto old =
          equations(with_variables(constraints_, before, constraints_.part(at.point.state)));
      const auto present = equations(at);
      return at::where(share < 1, (1 - share) * old + share * present, present);
    };
  };
  const auto z = control.cell(constraints_.part(after.point.state));
  const auto with = [&](const Tensor& values) {
    return with_variables(constraints_, after, values);
  };
  const auto done = control.cell(track_.number(0));
  const auto length = control.cell(track_.number(1));
  const auto parts = control.cell(track_.number(0));
  const auto is_solved = control.cell(track_.number(0));
  // At the start, and where a branch ends, any solution will do.
  const auto leaps = control.cell(*last_time_ != *last_time_);
  const auto take_part = [&] {
    const auto share = at::where(leaps.is_set(), 1, (*done + *length).clamp_max(1));
    const auto most_rounds =
        at::where(leaps.is_set(), kMostNewtonRounds, track_.number(kRoundsOfAPart));
    const auto found = newton(blend(share), with(*z), most_rounds);
    const BranchTest test(constraints_, {blend(*done), with(*z)}, {blend(share), with(found.z)});
    const auto is_shortest = *length <= kShortestShare;
    const auto stays = ~(test.changes_over_at_zero() | test.bends_much());
    const auto is_taken = leaps.is_set() | (found.is_solved & (stays | is_shortest));
    z.set(at::where(is_taken, found.z, *z));
    is_solved.set(found.is_solved);
    length.set(at::where(is_taken, 2.0, track_.number(0.5)) * (share - *done));
    done.set(at::where(is_taken, share, *done));
    parts.increment();
    leaps.set((is_shortest & ~is_taken) | (*parts > kMostParts));
  };
  control.repeat([&] { return *done < 1; }, take_part);
  return {*z, is_solved.is_set()};
}

Tensor Consistency::required(const Found& found) const {
  track_.end_if(~found.is_solved, Outcome::Inconsistent);
  return at::where(found.is_solved, found.z, NAN);
}

Tensor Consistency::solution(const MomentFunction& equations, const Moment& at) const {
  return required(newton(equations, at, track_.number(kMostNewtonRounds)));
}

void Consistency::remember(const Moment& moment) const {
  last_time_.set(moment.point.time);
  last_state_.set(moment.point.state);
  last_inputs_.set(moment.point.inputs);
  last_modes_.set(moment.modes);
}

Tensor Consistency::solved(const Moment& at) const {
  return constraints_.with_part(at.point.state, solution(track_.dynamics.equations(), at));
}

void Consistency::solve_first_guess() const {
  const auto as_written = [&](const Moment& at) { return track_.dynamics.ode().rate(at.point); };
  track_.state.set(constraints_.with_part(*track_.state, solution(as_written, track_.moment({}))));
}

void Consistency::restore(const Moment& moment) const {
  const auto found = required(across_jump(moment));
  remember(moment);
  const auto kept = constraints_.part(*track_.state);
  const auto is_near = (found - kept).abs() < *slack_;
  track_.state.set(constraints_.with_part(*track_.state, at::where(is_near, kept, found)));
  const auto yes = track_.number(1);
  track_.keep_record(moment.point.time, moment.point.time,
                     {.modes = moment.modes, .is_caused = yes, .was_due = yes, .algebraic = found});
}

Consistency::StepEnd Consistency::end_step(const Moment& end, const Tensor& has_crossed) const {
  const auto found = solution(track_.dynamics.equations(), end);
  remember(end);
  const auto interpolated = constraints_.part(end.point.state);
  slack_.set(at::where(has_crossed, 2 * (found - interpolated).abs() + kSolved * found.abs(), 0));
  return {constraints_.with_part(end.point.state, at::where(has_crossed, interpolated, found)),
          found};
}

}  // namespace odeon
