#include "odeon/core/solve/track.h"

#include "odeon/core/solve/resolution.h"
#include "odeon/core/solve/trajectories.h"

namespace odeon {
namespace {

/// Of the time so far: rounding in thousands of steps moves a crossing by less.
constexpr double kCoincidentShare = 1e-12;

}  // namespace

Track::Track(Control& its_control, const Dynamics& its_dynamics, const StepInputs& in,
             std::optional<bool> records, bool has_states)
    : control(its_control),
      dynamics(its_dynamics),
      ports(has_states ? dynamics.ode().size() : 0),
      arguments(in.fixed.slice(1, -ports.columns())),
      constants{.fitted = in.fitted, .fixed = in.fixed.slice(1, 0, -ports.columns())},
      longest_step(ports.longest_step(arguments)),
      keeps_records((records ? number(*records ? 1 : 0) : ports.for_gradients(arguments)) != 0),
      time(control.cell(ports.start(arguments))),
      state(control.cell(ports.initial(arguments))),
      h(control.cell(longest_step)),
      outcome(control.cell(number(static_cast<double>(Outcome::Running)))),
      culprit(control.cell(number(Record::kNoTrigger))),
      has_inputs_(dynamics.ode().inputs() > 0),
      records_(control.cell(number(0))),
      output_(control.cell(ports.first_output(arguments))),
      output_time_(control.cell(time_in(kOutputTable, *output_))),
      break_(control.cell(ports.first_break(arguments))),
      break_time_(control.cell(time_in(kBreakTable, *break_))),
      knot_number_(control.cell(ports.first_knot(arguments))),
      knot_(control.cell(control.look_up(kKnotTable, *knot_number_))),
      knot_time_(
          control.cell(has_inputs_ ? time_in(kKnotTable, *knot_number_ + 1) : number(INFINITY))) {}

Tensor Track::time_in(MarchTable table, const Tensor& row) const {
  return control.look_up(table, row).narrow(1, 0, 1);
}

void Track::end_if(const Tensor& condition, Outcome reason) const {
  outcome.set(at::where(condition & is_running(), static_cast<double>(reason), *outcome));
}

Tensor Track::coincidence() const {
  const auto start = ports.start(arguments);
  return kShortestStep * ((*time).abs() + at::minimum(*h, end() - start)) +
         kCoincidentShare * (*time - start);
}

void Track::resume() const {
  const auto has_paused = (*outcome == static_cast<double>(Outcome::Finished)) |
                          (*outcome == static_cast<double>(Outcome::Stiff));
  outcome.set(at::where(has_paused, static_cast<double>(Outcome::Running), *outcome));
  output_.set(ports.first_output(arguments));
  output_time_.set(time_in(kOutputTable, *output_));
  break_.set(ports.first_break(arguments));
  break_time_.set(time_in(kBreakTable, *break_));
  if (!has_inputs_) return;
  knot_number_.set(ports.first_knot(arguments));
  knot_.set(control.look_up(kKnotTable, *knot_number_));
  knot_time_.set(time_in(kKnotTable, *knot_number_ + 1));
}

Tensor Track::pass_stops() const {
  const auto reached = *time + kSameStop * (*time).abs();
  auto passes = (*break_time_ <= reached) | (*knot_time_ <= reached);
  control.repeat([&] { return *break_time_ <= reached; },
                 [&] {
                   break_.increment();
                   break_time_.set(time_in(kBreakTable, *break_));
                 });
  if (!has_inputs_) return passes;
  control.repeat([&] { return *knot_time_ <= reached; },
                 [&] {
                   knot_number_.increment();
                   knot_.set(control.look_up(kKnotTable, *knot_number_));
                   knot_time_.set(time_in(kKnotTable, *knot_number_ + 1));
                 });
  return passes;
}

Tensor Track::next_stop(const Tensor& lands_on_outputs) const {
  return at::minimum(at::minimum(*break_time_, *knot_time_),
                     at::where(lands_on_outputs, *output_time_, end()));
}

void Track::write_results(const Tensor& until,
                          const std::function<Tensor(const Tensor&)>& state_at) const {
  const ResultEntry entry(ports.initial.size);
  control.repeat([&] { return *output_time_ <= until; },
                 [&] {
                   control.append(kResultLog, entry.join({{entry.records, *records_},
                                                          {entry.state, state_at(*output_time_)}}));
                   output_.increment();
                   output_time_.set(time_in(kOutputTable, *output_));
                 });
}

StepSpan Track::span(const Tensor& from, const Tensor& to, const Tensor& modes,
                     const Tensor& fitted) const {
  return {
      dynamics, {.fitted = fitted.defined() ? fitted : constants.fitted, .fixed = constants.fixed},
      from,     to,
      *knot_,   modes};
}

Moment Track::moment(const Tensor& modes) const {
  const auto reach = (*time).abs() + at::minimum(*h, end() - *time);
  const auto just_after = *time + kTimeNudge * reach;
  return span(just_after, just_after, modes).at(0.0, *state);
}

void Track::keep_record(const Tensor& from, const Tensor& to, const Details& details) const {
  const auto given = [&](const Tensor& value, double otherwise) {
    return value.defined() ? value : number(otherwise);
  };
  control.when(keeps_records, [&] {
    const Record record(dynamics);
    auto algebraic = details.algebraic;
    if (!algebraic.defined() && dynamics.constraints() != nullptr)
      algebraic = dynamics.constraints()->part(*state);
    control.append(kRecordLog,
                   record.join({{record.from, from},
                                {record.to, to},
                                {record.fraction, given(details.fraction, 1)},
                                {record.modes, details.modes},
                                {record.trigger, given(details.trigger, Record::kNoTrigger)},
                                {record.acts, given(details.acts, 0)},
                                {record.rate, given(details.rate, 0)},
                                {record.inverse_trend, given(details.inverse_trend, 0)},
                                {record.is_caused, given(details.is_caused, 0)},
                                {record.was_due, given(details.was_due, 0)},
                                {record.due_inverse_trends, given(details.due_inverse_trends, 0)},
                                {record.algebraic, algebraic},
                                {record.knot, *knot_number_}}));
    records_.increment();
  });
}

void Track::finish(const Tensor& modes, const Tensor& last_h, const Tensor& steps) const {
  const auto has_stopped = *outcome == static_cast<double>(Outcome::Stopped);
  write_results(end(), [&](const Tensor&) { return at::where(has_stopped, *state, NAN); });
  keep_record(*time, *time, {.modes = modes, .is_caused = number(1)});
  const OutcomeEntry entry(ports.initial.size);
  control.append(kOutcomeLog, entry.join({{entry.outcome, *outcome},
                                          {entry.time, *time},
                                          {entry.h, last_h},
                                          {entry.steps, steps},
                                          {entry.trigger, *culprit},
                                          {entry.state, *state}}));
}

Tensor even_step_end(const Tensor& time, const Tensor& stop, const Tensor& step) {
  // Rounding must not turn four steps into five.
  const auto slack = 1e-7 * step + 4 * kRounding * stop.abs();
  const auto count = ((stop - time - slack) / (step * (1 + 1e-7))).ceil();
  return at::where(count > 1, time + (stop - time) / count, stop);
}

}  // namespace odeon
