#include "odeon/core/solve/consistency.h"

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

Tensor largest_of(const Tensor& values) { return values.abs().amax(1, true); }

/// Whether the equations are infinite where the variables that change their sign are zero.
Tensor passes_a_pole(const Constraints& constraints, const MomentFunction& equations,
                     const Tensor& before, const Moment& after) {
  const auto z = constraints.part(after.point.state);
  const auto between = constraints.with_part(after.point.state, at::where(before * z < 0, 0, z));
  return any_column(constraints.part(equations(after.with_state(between))).abs() == INFINITY);
}

}  // namespace

Tensor leaves_its_branch(const Track& track, const Moment& begin, const Moment& end) {
  const auto& constraints = *track.dynamics.constraints();
  const auto equations = track.dynamics.equations();
  const auto before = constraints.part(begin.point.state);
  const auto after = constraints.part(end.point.state);
  const auto changes_sign = before * after < 0;
  const auto has_left = track.control.cell(track.number(0));
  track.control.when(any_column(changes_sign), [&] {
    // On one branch, the slopes at both ends of a short step are alike, and `echo` is the move.
    const auto move = after - before;
    const auto push = rate_of_change(
        equations, end, constraints.with_part(at::zeros_like(end.point.state), move), 0);
    const auto echo =
        constraints.linearise(equations, begin, false).slopes.solve(constraints.part(push));
    const auto is_rounding =
        move.abs() <= kMostNoiseGain * kSharedNoise * largest_of(end.point.state);
    has_left.set(any_column(changes_sign & ~is_rounding & (echo * move < 0)) |
                 passes_a_pole(constraints, equations, before, end));
  });
  return has_left.is_set();
}

Consistency::Consistency(const Track& track)
    : track_(track),
      constraints_(*track.dynamics.constraints()),
      slack_(track.control.cell(at::zeros_like(constraints_.part(*track.state)))) {}

Tensor Consistency::solution(const MomentFunction& equations, const Moment& at) const {
  auto& control = track_.control;
  const auto z = control.cell(constraints_.part(at.point.state));
  const auto rounds = control.cell(track_.number(0));
  const auto is_solved = control.cell(track_.number(0));
  const auto last_size = control.cell(track_.number(INFINITY));
  const auto with = [&](const Tensor& values) {
    return at.with_state(constraints_.with_part(at.point.state, values));
  };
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
                                        ~passes_a_pole(constraints_, equations, start, trial);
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
  control.repeat([&] { return ~is_solved.is_set() & (*rounds < kMostNewtonRounds); }, newton_round);
  track_.end_if(~is_solved.is_set(), Outcome::Inconsistent);
  return at::where(is_solved.is_set(), *z, NAN);
}

Tensor Consistency::solved(const Moment& at) const {
  return constraints_.with_part(at.point.state, solution(track_.dynamics.equations(), at));
}

void Consistency::solve_first_guess() const {
  const auto as_written = [&](const Moment& at) { return track_.dynamics.ode().rate(at.point); };
  track_.state.set(constraints_.with_part(*track_.state, solution(as_written, track_.moment({}))));
}

void Consistency::restore(const Moment& moment) const {
  const auto found = solution(track_.dynamics.equations(), moment);
  const auto kept = constraints_.part(*track_.state);
  const auto is_near = (found - kept).abs() < *slack_;
  track_.state.set(constraints_.with_part(*track_.state, at::where(is_near, kept, found)));
  const auto yes = track_.number(1);
  track_.keep_record(moment.point.time, moment.point.time,
                     {.modes = moment.modes, .is_caused = yes, .was_due = yes, .algebraic = found});
}

Consistency::StepEnd Consistency::end_step(const Moment& end, const Tensor& has_crossed) const {
  const auto found = solution(track_.dynamics.equations(), end);
  const auto interpolated = constraints_.part(end.point.state);
  slack_.set(at::where(has_crossed, 2 * (found - interpolated).abs() + kSolved * found.abs(), 0));
  return {constraints_.with_part(end.point.state, at::where(has_crossed, interpolated, found)),
          found};
}

}  // namespace odeon
