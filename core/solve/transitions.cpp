#include "odeon/core/solve/transitions.h"

#include "odeon/core/solve/timers.h"

namespace odeon {
namespace {

/// A guard that comes back to zero without having risen this many times its noise has not left.
constexpr double kLeastClearance = 1e3;
/// That counts only for visits closer than this share of the whole time. A state at rest may be
/// stirred by rounding once in a while.
constexpr double kHastyShare = 1e-5;

// Urgencies: the lowest acts first. What a record has caused follows it at once, to share its time.
constexpr double kJumped = 0;
constexpr double kCannotWait = 1;  ///< At zero, and caused too, or able to set off an event.
constexpr double kEvent = 2;
// An event may turn these two back, and touching zero is not passing it.
constexpr double kPassesZero = 3;
constexpr double kGetsReady = 4;

/// The order in which triggers of one urgency act. A threshold may be part of a later one's guard,
/// and of any limit or condition.
Tensor ranks_of(const Triggers& triggers) {
  std::vector<double> ranks(triggers.columns());
  std::vector ports{triggers.thresholds, triggers.limits()};
  ports.insert(ports.end(), triggers.of_events.begin(), triggers.of_events.end());
  double rank = 0;
  for (const auto& port : ports) {
    for (auto i = port.offset; i < port.end(); ++i) ranks[i] = rank++;
  }
  return to_tensor(ranks);
}

Tensor stopping_triggers(const Dynamics& dynamics) {
  auto stops = at::zeros({dynamics.triggers().columns()}, at::kBool);
  for (size_t i = 0; const auto& port : dynamics.triggers().of_events)
    stops.narrow(0, port.offset, port.size).fill_(dynamics.ode().events[i++].stops);
  return stops;
}

/// The value in the chosen column, or 0.
Tensor pick_chosen(const Tensor& chosen, const Tensor& values) {
  if (chosen.size(1) == 0) return chosen.new_zeros({chosen.size(0), 1}).to(at::kDouble);
  return at::where(chosen, values, 0).sum(1, true);
}

}  // namespace

Transitions::Transitions(const Track& track, const GuardWatch& guards)
    : track_(track),
      guards_(guards),
      triggers_(track.dynamics.triggers()),
      timers_done_(track.control.cell(
          (*track.time - track.coincidence()).expand({-1, triggers_.timers.size}))),
      next_timer_(track.control.cell(track.number(INFINITY))),
      was_due_(track.control.cell(track.number(0).expand({-1, triggers_.conditions.size}))),
      last_times_(track.control.cell(track.number(-INFINITY).expand({-1, triggers_.columns()}))),
      piled_(track.control.cell(track.number(0))),
      actions_(track.control.cell(track.number(0))),
      last_stranded_(track.control.cell(track.number(-INFINITY))) {}

void Transitions::settle(const std::function<void()>& after_each) const {
  GuardWatch::Survey survey;
  Tensor timer_times;
  Tensor chosen;
  const auto is_any_due = [&] {
    survey = guards_.survey();
    timer_times = Timers(track_.dynamics.ode(), survey.moment.point).next(*timers_done_);
    if (triggers_.timers.size > 0)
      next_timer_.set(at::where(timer_times < INFINITY, timer_times, INFINITY).amin(1, true));
    chosen = choose(survey, timer_times <= *track_.time + track_.coincidence());
    return any_column(chosen) & (*track_.outcome <= static_cast<double>(Outcome::Stopped));
  };
  track_.control.repeat(is_any_due, [&] {
    act(survey, chosen, timer_times);
    after_each();
  });
}

/// `[batch, triggers]`, true for the next to act.
Tensor Transitions::choose(const GuardWatch::Survey& survey, const Tensor& due_timers) const {
  auto may_wait = survey.runs_through_zero;
  if (triggers_.conditions_read_thresholds)
    may_wait = may_wait & ~guards_.among(triggers_.thresholds);
  const auto at_zero =
      at::where(guards_.among(triggers_.conditions), kGetsReady,
                at::where(may_wait, kPassesZero, at::full_like(survey.values, kCannotWait)));
  const auto urgency =
      at::where(survey.fires, kEvent, at::where(survey.is_at_zero, at_zero, kJumped));
  const auto turns = at::cat({urgency, at::full_like(due_timers.to(at::kDouble), kEvent)}, 1) *
                         triggers_.columns() +
                     ranks_of(triggers_);
  const auto is_due = at::cat({survey.is_due, due_timers}, 1);
  return is_due & (turns == at::where(is_due, turns, INFINITY).amin(1, true));
}

void Transitions::act(const GuardWatch::Survey& survey, const Tensor& chosen,
                      const Tensor& timer_times) const {
  auto& control = track_.control;
  const auto& moment = survey.moment;
  const auto guard = triggers_.guards()(chosen);
  const auto timer = triggers_.timers(chosen);
  const auto trigger = pick_chosen(chosen, at::arange(triggers_.columns(), at::kDouble));
  const auto is_timer = any_column(timer);
  const auto fires = any_column(guard & survey.fires) | is_timer;
  const auto acts =
      triggers_.guards().size == 0 ? fires : fires | guards_.change_mode(survey, guard);

  const auto only_gets_ready = any_column(guard & guards_.among(triggers_.conditions)) & ~fires;
  control.when(~only_gets_ready, [&] { keep_record(survey, chosen, trigger, acts); });
  control.when(acts, [&] { track_.state.set(track_.dynamics.after(chosen, moment.point)); });
  control.when(fires, [&] {
    const FiringEntry entry;
    const auto time = at::where(is_timer, pick_chosen(timer, timer_times), *track_.time);
    control.append(kFiringLog, entry.join({{entry.time, time}, {entry.trigger, trigger}}));
    timers_done_.set(at::where(timer, time + 0.5 * track_.coincidence(), *timers_done_));
    track_.end_if(any_column(chosen & stopping_triggers(track_.dynamics)), Outcome::Stopped);
  });
  actions_.increment();
  check_pile_up(survey, chosen, trigger, fires);
}

/// A timer's guard is its time minus t.
void Transitions::keep_record(const GuardWatch::Survey& survey, const Tensor& chosen,
                              const Tensor& trigger, const Tensor& acts) const {
  const auto& moment = survey.moment;
  const auto inverse_trends = at::where(survey.runs_through_zero, 1 / survey.trends, 0);
  const auto inverse_trend = at::where(any_column(triggers_.timers(chosen)), -1,
                                       pick_chosen(triggers_.guards()(chosen), inverse_trends));
  track_.keep_record(moment.point.time, moment.point.time,
                     {.modes = moment.modes,
                      .rate = survey.rate,
                      .trigger = trigger,
                      .acts = acts,
                      .inverse_trend = inverse_trend,
                      .is_caused = inverse_trend == 0,
                      .was_due = *was_due_,
                      .due_inverse_trends = triggers_.conditions(inverse_trends)});
  was_due_.set(triggers_.conditions(survey.fires) & ~triggers_.conditions(chosen));
}

void Transitions::check_pile_up(const GuardWatch::Survey& survey, const Tensor& chosen,
                                const Tensor& trigger, const Tensor& fires) const {
  const auto time = *track_.time;
  const auto guard = triggers_.guards()(chosen);
  const auto interval = time - pick_chosen(chosen, *last_times_);
  const auto has_not_left =
      any_column(guard & survey.is_at_zero &
                 (survey.trends.abs() * interval <= kLeastClearance * survey.noise));
  const auto is_hasty =
      interval < kHastyShare * (track_.end() - track_.ports.start(track_.arguments));
  const auto is_too_soon = (interval <= 16 * track_.coincidence()) | (has_not_left & is_hasty);
  last_times_.set(at::where(chosen, time, *last_times_));
  piled_.set(at::where(is_too_soon, *piled_ + 1, 0));
  track_.culprit.set(at::where(fires | ~is_too_soon, trigger, *track_.culprit));
  // Room for each trigger to act a few times at one instant.
  const auto piles_up = *piled_ > 20 + 8 * triggers_.columns();
  track_.outcome.set(at::where(piles_up, static_cast<double>(Outcome::PileUp), *track_.outcome));

  // Read as written, they did not stay, and no side lets them go.
  const auto is_stranded = any_column(guard & survey.is_stranded);
  const auto is_again = is_stranded & (time - *last_stranded_ <= 16 * track_.coincidence());
  track_.end_if(is_again, Outcome::Undetermined);
  last_stranded_.set(at::where(is_stranded, time, *last_stranded_));
}

}  // namespace odeon
