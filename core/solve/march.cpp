#include "odeon/core/solve/march.h"

#include "odeon/core/solve/consistency.h"
#include "odeon/core/solve/resolution.h"
#include "odeon/core/solve/resumable_march.h"
#include "odeon/core/solve/step_control.h"
#include "odeon/core/solve/trajectories.h"
#include "odeon/core/solve/transitions.h"

namespace odeon {
namespace {

/// Outputs up to this far ahead are at the present time.
Tensor result_window(const Track& track) {
  return track.dynamics.is_hybrid() ? track.coincidence() : kSameStop * (*track.time).abs();
}

/// Logs the results at the present time. Those at a trigger's time come before it acts.
void write_present_results(const Track& track) {
  track.write_results(*track.time + result_window(track),
                      [&](const Tensor&) { return *track.state; });
  track.end_if(track.has_all_results(), Outcome::Finished);
}

class Marcher {
 public:
  Marcher(const Scheme& scheme, Control& control, const StepInputs& in,
          std::optional<bool> keeps_records, bool must_land = false)
      : scheme_(scheme),
        dynamics_(*scheme.dynamics),
        control_(control),
        may_keep_records_(keeps_records.value_or(true)),
        may_interpolate_results_(scheme.is_adaptive() && !must_land &&
                                 !keeps_records.value_or(false)),
        track_(control, dynamics_, in, keeps_records, true),
        lands_on_outputs_(scheme.is_adaptive() && !must_land ? track_.keeps_records
                                                             : track_.number(1) != 0),
        restarts_(control.cell(track_.number(1))),
        attempts_(control.cell(track_.number(0))),
        steps_(control.cell(track_.number(0))),
        last_h_(control.cell(track_.number(0))) {
    if (dynamics_.constraints() != nullptr) consistency_.emplace(track_);
    if (consistency_ && dynamics_.triggers().guards().size > 0) consistency_->solve_first_guess();
    if (scheme.is_adaptive()) step_control_.emplace(track_, *scheme.method, scheme.options);
    if (dynamics_.is_hybrid()) transitions_.emplace(track_, guards_.emplace(track_));
  }

  void run() {
    control_.repeat([&] { return arrive(); }, [&] { attempt_step(); });
    track_.finish(modes(), *last_h_, *steps_);
  }

  /// Triggers at the last output have yet to act, and the inputs may have jumped there.
  void resume() {
    track_.resume();
    restarts_.set(1);
    attempts_.set(0);
    run();
  }

 private:
  Tensor modes() const { return guards_ ? guards_->modes() : track_.arguments.narrow(1, 0, 0); }

  void restore_consistency() const {
    if (consistency_) consistency_->restore(track_.moment(modes()));
  }

  /// Like any output, algebraic variables read an input that jumps at this very time, and a
  /// comparison of time as it is written. The steps that follow need the side after both.
  void write_consistent_results(const Consistency& consistency, const Tensor& restarts) const {
    const auto time = track_.next_output();
    const auto is_due = time <= *track_.time + result_window(track_);
    control_.when(restarts & is_due & track_.is_running(), [&] {
      consistency.restore(track_.span(time, time, modes()).at(0.0, *track_.state));
    });
    write_present_results(track_);
    control_.when(restarts & track_.is_running(), [&] { restore_consistency(); });
  }

  /// Does all that is due at the present time, and tells whether there is further to go.
  Tensor arrive() {
    auto restarts = track_.pass_stops() | restarts_.is_set();
    if (consistency_) {
      write_consistent_results(*consistency_, restarts | (*track_.time >= track_.end()));
    } else {
      write_present_results(track_);
    }
    const auto is_spent = *attempts_ >= track_.ports.most_attempts(track_.arguments);
    if (transitions_)
      track_.end_if(is_spent & (transitions_->actions() > 0.1 * *attempts_),
                    Outcome::TooManyTriggers);
    track_.end_if(is_spent, Outcome::TooManySteps);
    if (transitions_) {
      restarts = restarts | (transitions_->next_timer() <= *track_.time + track_.coincidence());
      control_.when(restarts & track_.is_running(),
                    [&] { transitions_->settle([&] { restore_consistency(); }); });
    }
    if (step_control_) step_control_->restart_perturbation(restarts);
    restarts_.set(0);
    return track_.is_running();
  }

  void attempt_step() {
    const auto time = *track_.time;
    auto stop = track_.next_stop(lands_on_outputs_);
    if (transitions_) stop = at::minimum(stop, transitions_->next_timer());
    const auto to = step_control_
                        ? at::where(time + 1.1 * *track_.h >= stop, stop, time + *track_.h)
                        : even_step_end(time, stop, *track_.h);
    const bool needs_interpolant = may_interpolate_results_ || dynamics_.is_hybrid();
    const auto attempt =
        step_control_ ? step_control_->attempt(to, modes(), needs_interpolant, may_keep_records_)
                      : attempt_fixed_step(to);
    attempts_.increment();
    last_h_.set(to - time);
    control_.when(attempt.is_accepted, [&] {
      accept(attempt.result, to);
      if (step_control_ && scheme_.notices_stiffness())
        track_.end_if(step_control_->proves_stiff(attempt.result, to - time, stop), Outcome::Stiff);
    });
  }

  /// A step that runs past a trigger may reach states at which the rate is not defined, so one that
  /// ends in NaN is halved.
  StepControl::Attempt attempt_fixed_step(const Tensor& to) const {
    const auto span = track_.span(*track_.time, to, modes());
    const auto result = span.step(*scheme_.method, *track_.state, {.interpolant = true});
    const auto is_finite = all_finite(result.interpolant(track_.number(0.5)));
    track_.end_if(~is_finite & (span.h() <= 1e-6 * track_.longest_step + 2 * shortest_step(track_)),
                  Outcome::NotFinite);
    track_.h.set(
        at::where(is_finite, at::minimum(2 * *track_.h, track_.longest_step), 0.5 * span.h()));
    return {result, is_finite};
  }

  void accept(const StepResult& result, const Tensor& to) {
    const auto from = *track_.time;
    const auto span = track_.span(from, to, modes());
    const auto state_at = [&](const Tensor& fraction) {
      return dynamics_.confined(span.at(fraction, result.interpolant(fraction)));
    };
    auto fraction = track_.number(1);
    auto reached = to;
    auto has_crossed = track_.number(0) != 0;
    if (guards_ && transitions_) {
      std::tie(fraction, has_crossed) = guards_->follow(span, result, scheme_.is_adaptive());
      // A fixed step may be too coarse to tell whether a state leaves its limit. Limits alone
      // cannot pile up, so the step is then taken whole, and its end confined.
      const bool may_run_on = !scheme_.is_adaptive() && !dynamics_.has_jumps();
      const auto runs_on = may_run_on ? transitions_->is_chattering() : track_.number(0) != 0;
      fraction = at::where(runs_on, 1, fraction);
      const auto is_at_end = (1 - fraction) * span.h() <= track_.coincidence();
      reached = at::where(is_at_end, to, from + fraction * span.h());
      restarts_.set(has_crossed);
      if (step_control_) {
        step_control_->note_crossing(has_crossed, fraction, span.h());
        control_.when(~has_crossed, [&] { step_control_->approach_roots(span, result); });
      }
      control_.when(~has_crossed | runs_on, [&] { transitions_->note_progress(); });
    }
    Consistency::StepEnd end{guards_ ? state_at(fraction) : result.state};
    if (consistency_) end = consistency_->end_step(span.at(fraction, end.state), has_crossed);
    track_.keep_record(from, to,
                       {.modes = modes(),
                        .fraction = fraction,
                        .rate = result.first_rate,
                        .algebraic = end.solution});
    if (may_interpolate_results_) {
      // A result at the very end waits for its algebraic variables.
      const auto until = consistency_ ? reached - kSameStop * reached.abs() : reached;
      control_.when(~lands_on_outputs_, [&] {
        track_.write_results(until, [&](const Tensor& time) {
          const auto share = (time - from) / span.h();
          return consistency_ ? consistency_->solved(span.at(share, state_at(share)))
                              : state_at(share);
        });
      });
    }
    track_.state.set(end.state);
    track_.time.set(reached);
    steps_.increment();
  }

  const Scheme& scheme_;
  const Dynamics& dynamics_;
  Control& control_;
  bool may_keep_records_;
  bool may_interpolate_results_;
  Track track_;
  Tensor lands_on_outputs_;
  Cell restarts_;  ///< The last step was cut short by a guard, or there was none.
  Cell attempts_, steps_, last_h_;
  std::optional<Consistency> consistency_;
  std::optional<StepControl> step_control_;
  std::optional<GuardWatch> guards_;
  std::optional<Transitions> transitions_;
};

Program march_program(const Dynamics& dynamics, int64_t states) {
  return {.columns = {.fixed = MarchArguments(states).columns()},
          .table_columns = {1, Knot(dynamics.ode().inputs()).columns(), 1},
          .log_columns = {OutcomeEntry(states).columns(), ResultEntry(states).columns(),
                          Record(dynamics).columns(), FiringEntry().columns()}};
}

}  // namespace

Scheme Scheme::of(std::shared_ptr<const Dynamics> dynamics, const SolverOptions& options,
                  bool is_stiff) {
  const Method* method = &find_method(options.step ? "rk4" : "tsit5");
  if (options.method != "auto") {
    method = &find_method(options.method);
  } else if (!options.step && (is_stiff || dynamics->constraints() != nullptr)) {
    method = &find_method("rodas4");
    if (dynamics->sparsity(*method) != nullptr) method = &find_method("rodas5p");
  }
  return {std::move(dynamics), method, options};
}

Step Scheme::step(int64_t carry, int64_t signals,
                  std::function<Tensor(const StepInputs&)> function) const {
  auto made = dynamics->ode().step(carry, signals, std::move(function));
  const auto form = dynamics->form(*method);
  if (dynamics->obstacle().empty()) made.form = form;
  return made;
}

Program march(const Scheme& scheme, std::optional<bool> keeps_records) {
  const auto& ode = scheme.dynamics->ode();
  auto program = march_program(*scheme.dynamics, ode.size());
  program.function = [scheme, keeps_records](Control& control, const StepInputs& in) {
    Marcher(scheme, control, in, keeps_records).run();
  };
  program.columns.fitted = ode.fitted;
  program.columns.fixed += ode.fixed;
  program.weights = ode.weights;
  program.buffers = ode.buffers;
  program.form = scheme.dynamics->form(*scheme.method);
  program.obstacle = scheme.dynamics->obstacle();
  return program;
}

Program resumable_march(const Scheme& scheme) {
  auto program = march(scheme, false);
  program.columns.fixed += 1;
  program.function = [scheme](Control& control, const StepInputs& in) {
    auto usual = in;
    usual.fixed = in.fixed.slice(1, 0, -1);
    std::optional<Marcher> marcher;
    control.when(in.fixed.slice(1, -1) != 0,
                 [&] { marcher.emplace(scheme, control, usual, false, true); });
    // A recording runs every body.
    TORCH_INTERNAL_ASSERT(marcher.has_value());
    marcher->resume();
  };
  return program;
}

Program time_march(const Scheme& scheme) {
  auto program = march_program(*scheme.dynamics, 0);
  program.function = [dynamics = scheme.dynamics](Control& control, const StepInputs& in) {
    const Track track(control, *dynamics, in, true, false);
    const auto steps = control.cell(track.number(0));
    const auto arrive = [&] {
      write_present_results(track);
      track.end_if(*steps >= track.ports.most_attempts(track.arguments), Outcome::TooManySteps);
      track.pass_stops();
      return track.is_running();
    };
    control.repeat(arrive, [&] {
      const auto stop = track.next_stop(track.keeps_records);
      control.repeat([&] { return *track.time < stop; },
                     [&] {
                       const auto to = even_step_end(*track.time, stop, track.longest_step);
                       track.keep_record(*track.time, to, {});
                       track.time.set(to);
                       steps.increment();
                     });
    });
    track.finish({}, track.longest_step, *steps);
  };
  return program;
}

}  // namespace odeon
