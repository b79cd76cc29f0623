#include "odeon/core/solve/guard_watch.h"

#include "odeon/core/solve/crossing.h"
#include "odeon/core/solve/resolution.h"

namespace odeon {
namespace {

/// These two are relative to a guard's size.
constexpr double kGuardNoise = 8 * kRounding;
constexpr double kMostSlidingDrift = 1e-9;
/// Keeps a state that decays from running into underflow.
constexpr double kLeastNoise = 1e-200;
/// These three are in units of a guard's noise.
constexpr double kShortOfZero = 3;
constexpr double kClearOfZero = 8;
constexpr double kCloseToZero = 100;
/// A trend that has shrunk to this share within one step has faded, however far the guard was.
constexpr double kFadedShare = 1e-3;
/// Of the time so far: a guard that will be at zero sooner than this is as good as there.
constexpr double kImminentShare = 1e-5;
/// Stairs are watched at the nearest whole number, until the guard is this far from it.
constexpr double kStairReach = 0.75;

Tensor flags_of(const std::vector<double>& flags) {
  return to_tensor(flags, {std::ssize(flags)}) == 1;
}

Tensor finite_or_zero(const Tensor& values) {
  return at::where(values.abs() < INFINITY, values, 0);
}

Tensor zero_columns(const Track& track, int64_t count) {
  return track.number(0).expand({-1, count});
}

/// Whether the equations have a quotient, a logarithm or a power of time alone.
bool guards_may_have_poles(const Dynamics& dynamics) {
  using compile::Op;
  const auto& [graph, outputs] = dynamics.trace();
  return std::ranges::any_of(graph.needed_by(outputs), [&](compile::Id id) {
    const auto op = graph[id].op;
    if (op != Op::Div && op != Op::Log && op != Op::Pow) return false;
    const auto sources = graph.sources(graph[id].arguments[op == Op::Div ? 1 : 0]);
    return (sources & compile::mask(compile::Source::Signal, compile::Source::Carry)) ==
           compile::mask(compile::Source::Signal);
  });
}

/// Just after a pole, as that of `1 / t`, a guard falls so fast that its tangent is about to reach
/// zero. A moment later it has not. Its size there says nothing about its rounding either.
Tensor leaves_a_pole(const Track& track, Moment moment, const Tensor& values,
                     const Tensor& trends) {
  if (!guards_may_have_poles(track.dynamics)) return at::zeros({1}, at::kBool);
  moment.point.time = moment.point.time + 2 * track.coincidence();
  const auto share_left = track.dynamics.guards(moment) / values;
  return (values.abs() <= track.coincidence() * trends.abs()) & (share_left > 0) &
         (share_left < 0.99);
}

}  // namespace

GuardWatch::GuardWatch(const Track& track)
    : track_(track),
      triggers_(track.dynamics.triggers()),
      modes_(track.control.cell(zero_columns(track, triggers_.mode_columns()))),
      offsets_(track.control.cell(zero_columns(track, triggers_.guards().size))),
      sizes_(track.control.cell(*offsets_)),
      push_sizes_(track.control.cell(*offsets_)),
      values_(track.control.cell(*offsets_)),
      pushes_(track.control.cell(zero_columns(track, 2 * triggers_.guards().size))),
      is_pending_(track.control.cell(*offsets_)),
      is_caught_(track.control.cell(*offsets_)),
      was_clear_(track.control.cell(*offsets_)),
      faded_trends_(track.control.cell(*offsets_)) {
  // One threshold may be part of another's guard, so their sides take a few rounds to find.
  const auto has_changed = track.control.cell(track.number(1));
  track.control.repeat([&] { return has_changed.is_set(); },
                       [&] {
                         values_.set(track.dynamics.guards(track.moment(*modes_)));
                         const auto found = modes_by_sign(*values_);
                         has_changed.set(any_column((found - *modes_).abs() > 0));
                         modes_.set(found);
                       });
  // A condition that starts at zero has not passed it, but nothing may fall through a barrier.
  const auto own = triggers_.guards()(*modes_);
  const auto is_ready =
      among(triggers_.limits()) | (flags_of(triggers_.is_barrier) & (*values_ == 0));
  modes_.set(at::cat({at::where(is_ready, kAbove, own), triggers_.levels(*modes_)}, 1));
  is_pending_.set(flags_of(triggers_.can_slide) & (own == 0));
}

Tensor GuardWatch::among(Port guards) const {
  const auto columns = at::arange(triggers_.guards().size);
  return (columns >= guards.offset) & (columns < guards.end());
}

Tensor GuardWatch::among(const Junction& junction) const {
  return at::zeros({triggers_.guards().size}, at::kBool)
      .index_fill(0, to_indices(junction.members), true);
}

Tensor GuardWatch::noise() const { return kGuardNoise * *sizes_ + kLeastNoise; }

Tensor GuardWatch::least_push() const { return 8 * kGuardNoise * *push_sizes_; }

/// All modes, levels included, for guards that are nowhere near zero.
Tensor GuardWatch::modes_by_sign(const Tensor& values) const {
  const auto stairs = at::where(flags_of(triggers_.is_stairs), (values + 0.5).floor(), 0);
  const auto side = (values - stairs).sign();
  const auto of_limits = at::where(values < 0, kSliding, at::full_like(values, kAbove));
  const auto of_conditions = at::where(values > 0, kAbove, at::full_like(values, kBelow));
  auto modes = at::where(among(triggers_.limits()), of_limits,
                         at::where(among(triggers_.conditions), of_conditions, side));
  if (triggers_.levels.size == 0) return modes;
  return at::cat({modes, triggers_.levels(*modes_) + triggers_.thresholds(stairs)}, 1);
}

/// One for each guard, and then a second for each threshold, which can be left in two ways.
Tensor GuardWatch::margins(const Tensor& values, const Tensor& pushes) const {
  const auto mode = triggers_.guards()(*modes_);
  const auto is_sliding = mode == kSliding;
  const auto shortfall = at::where(has_cleared(), (kShortOfZero + 1) * noise(), 0);
  const auto distance = values - *offsets_;
  const auto sides = pushes.chunk(2, 1);
  const auto first =
      at::where(is_sliding, sides[0], at::where(mode == 0, distance, mode * distance - shortfall));
  const auto to_next_stair = at::where(flags_of(triggers_.is_stairs), kStairReach - first, first);
  const auto second =
      at::where(is_sliding, sides[1], at::where(mode == 0, -distance, to_next_stair));
  return at::cat({first, triggers_.thresholds(second)}, 1) + margin_noise();
}

Tensor GuardWatch::margin_noise() const {
  const auto is_sliding = triggers_.guards()(*modes_) == kSliding;
  const auto own = at::where(is_sliding, kGuardNoise * *push_sizes_, noise());
  return at::cat({own, triggers_.thresholds(own)}, 1);
}

Tensor GuardWatch::crossed_guards(const Tensor& crossed_margins) const {
  const auto first = triggers_.guards()(crossed_margins);
  const auto second = crossed_margins.slice(1, triggers_.guards().size);
  return at::cat(
      {first.slice(1, 0, triggers_.thresholds.offset), triggers_.thresholds(first) | second}, 1);
}

void GuardWatch::note_sizes(const Moment& moment, const Tensor& values, const Tensor& pushes,
                            double fading) const {
  const auto of_states =
      track_.dynamics.guard_change(moment, unevenly(moment.point.state), 0).abs();
  // A state that was once large must still find a small threshold. A formula of time keeps its
  // largest size, since its terms may cancel near zero. So does a guard at a root, to stop where
  // its trend is still known.
  const auto fades = (of_states > 0) & ~flags_of(triggers_.meets_root);
  const auto remembered = at::where(fades, fading * *sizes_, *sizes_);
  sizes_.set(at::maximum(remembered, finite_or_zero(values.abs() + of_states)));
  const auto sides = finite_or_zero(pushes).abs().chunk(2, 1);
  push_sizes_.set(at::maximum(*push_sizes_, sides[0] + sides[1]));
  // The trend of each guard in a junction is rounded like the pushes on the others.
  for (const auto& junction : triggers_.junctions) {
    const auto largest = (*push_sizes_).index_select(1, to_indices(junction.members)).amax(1, true);
    push_sizes_.set(at::where(among(junction), largest, *push_sizes_));
  }
}

Tensor GuardWatch::has_cleared() const { return stops_short() & was_clear_.is_set(); }

Tensor GuardWatch::stops_short() const {
  return among(triggers_.conditions) | flags_of(triggers_.meets_root);
}

void GuardWatch::note_clearance(const Tensor& values) const {
  const auto mode = triggers_.guards()(*modes_);
  const auto is_ready = (mode == kAbove) | (among(triggers_.thresholds) & (mode == kBelow));
  const auto is_clear = mode * (values - *offsets_) > kClearOfZero * noise();
  was_clear_.set(stops_short() & is_ready & (was_clear_.is_set() | is_clear));
}

/// The error of a step may carry a condition that only tends to zero across it. Its trend there has
/// faded with its distance, and points back.
void GuardWatch::pass_over_faded(const Survey& survey) const {
  const auto mode = triggers_.guards()(*modes_);
  // Under a root, a trend fades although zero is about to be reached.
  const auto elapsed = *track_.time - track_.ports.start(track_.arguments);
  const auto is_far = survey.trends.abs() * kImminentShare * elapsed < survey.noise;
  const auto has_faded =
      is_pending_.is_set() & at::where(flags_of(triggers_.meets_root) & has_cleared(), is_far,
                                       survey.trends.abs() < *faded_trends_);
  const auto falls_short = has_faded & has_cleared() & (survey.trends != 0);
  const auto is_sent_back = has_faded & ~has_cleared() & (mode == kAbove) & (survey.trends > 0);
  is_pending_.set(is_pending_.is_set() & ~falls_short & ~is_sent_back);
  was_clear_.set(has_cleared() & ~falls_short);
  const auto is_off = (falls_short & (mode == kAbove)) | is_sent_back;
  offsets_.set(at::where(is_off, at::minimum(*offsets_, survey.values), *offsets_));
  faded_trends_.set(0);
}

std::pair<Tensor, Tensor> GuardWatch::follow(const StepSpan& span, const StepResult& step,
                                             bool samples_pushes) const {
  if (triggers_.guards().size == 0) return {track_.number(1), track_.number(0) != 0};
  auto& control = track_.control;
  const auto& dynamics = track_.dynamics;
  const auto mode = triggers_.guards()(*modes_);
  const auto can_slide =
      triggers_.limits().size > 0 || std::ranges::contains(triggers_.can_slide, 1);
  const auto is_sliding = mode == kSliding;
  const auto pushes_at = [&](const Moment& moment, const Tensor& is_needed, const Tensor& guess) {
    if (!can_slide) return at::zeros_like(guess);
    const auto found = control.cell(guess);
    control.when(is_needed, [&] { found.set(dynamics.pushes(moment)); });
    return *found;
  };
  const auto end = span.at(1.0, step.state);
  const auto last_values = dynamics.guards(end);
  const auto last_pushes = pushes_at(end, any_column(is_sliding), *pushes_);
  const auto sides = last_pushes.chunk(2, 1);
  const auto has_turned = at::minimum(sides[0], sides[1]) < 0;
  const auto is_sampled = any_column(samples_pushes ? is_sliding : is_sliding & has_turned);
  const auto along_step = [&](const Tensor& fraction) {
    const auto moment = span.at(fraction, step.interpolant(fraction));
    const auto straight = *pushes_ + fraction * (last_pushes - *pushes_);
    return margins(dynamics.guards(moment), pushes_at(moment, is_sampled, straight));
  };
  const auto crossing = first_crossing(
      control, {margins(*values_, *pushes_).clamp_min(0), margin_noise(), along_step});
  const auto has_crossed = any_column(crossing.has_crossed);
  is_pending_.set(crossed_guards(crossing.has_crossed));
  control.when(any_column(is_pending_.is_set() & among(triggers_.conditions)), [&] {
    const auto trends = dynamics.guard_change(span.at(0.0, *track_.state), step.first_rate, 1);
    const auto nearing = kCloseToZero * (noise() + (*offsets_).abs()) / (*values_).abs();
    faded_trends_.set(
        at::where(among(triggers_.conditions), trends.abs() * nearing.clamp_min(kFadedShare), 0));
  });

  values_.set(last_values);
  pushes_.set(last_pushes);
  control.when(~has_crossed, [&] {
    note_sizes(end, last_values, last_pushes, 0.25);
    const auto is_clear = (mode.abs() == 1) & (mode * last_values > (*offsets_).abs());
    offsets_.set(at::where(is_clear, 0, *offsets_));
    is_caught_.set(is_caught_.is_set() & ((last_values - *offsets_).abs() <= 4 * noise()));
    note_clearance(last_values);
  });
  return {crossing.fraction, has_crossed};
}

GuardWatch::Survey GuardWatch::survey() const {
  const auto& dynamics = track_.dynamics;
  Survey found{track_.moment(*modes_)};
  found.rate = dynamics.rate(found.moment);
  found.values = dynamics.guards(found.moment);
  found.trends = finite_or_zero(dynamics.guard_change(found.moment, found.rate, 1));
  const auto pushes = dynamics.pushes(found.moment);
  const auto count = triggers_.guards().size;
  found.from_below = pushes.slice(1, 0, count);
  found.from_above = pushes.slice(1, count);
  if (count == 0) {
    found.noise = found.values;
    found.is_at_zero = found.runs_through_zero = found.is_due = found.fires = found.is_stranded =
        found.values != 0;
    return found;
  }
  const auto is_at_pole = leaves_a_pole(track_, found.moment, found.values, found.trends);
  note_sizes(found.moment, at::where(is_at_pole, 0, found.values), pushes, 1);
  values_.set(found.values);
  pushes_.set(pushes);
  found.noise = noise();
  pass_over_faded(found);
  note_clearance(found.values);

  const auto mode = triggers_.guards()(*modes_);
  const auto is_sliding = mode == kSliding;
  const auto is_threshold = among(triggers_.thresholds);
  const auto distance = found.values - *offsets_;
  const auto reach = at::where(is_at_pole, 0, track_.coincidence() * found.trends.abs());
  const auto drift = kMostSlidingDrift * *sizes_ +
                     track_.coincidence() * (found.from_below.abs() + found.from_above.abs());
  found.is_at_zero = distance.abs() <= 4 * found.noise + at::where(is_sliding, drift, reach);

  const auto is_still = found.trends == 0;
  const auto is_moving = found.trends.abs() > least_push();
  found.runs_through_zero = found.is_at_zero & ~is_sliding & is_moving;
  // In a junction, a threshold keeps its side while the others hold it still.
  auto is_free = ~is_caught_.is_set();
  for (const auto& junction : triggers_.junctions) is_free = is_free & ~among(junction);
  const auto least_trend = at::where(is_free, 0, least_push());
  const auto is_about_to_cross =
      (mode.abs() == 1) & (mode * found.trends < -least_trend) & (mode * distance <= reach);
  const auto starts_to_move = (mode == 0) & is_moving;
  const auto has_come_to_rest = found.is_at_zero & is_still &
                                ((is_threshold & is_free & (mode.abs() == 1)) |
                                 (flags_of(triggers_.is_barrier) & (mode == kBelow)));
  const auto has_still_side = is_threshold & ((found.from_below == 0) | (found.from_above == 0));
  const auto stops_sliding = is_sliding & (~found.is_at_zero | has_still_side);
  const auto turns_back = has_cleared() & found.is_at_zero & (mode * found.trends > 0);
  const auto has_crossed = crossed_guards(margins(found.values, pushes) < 0) & ~turns_back;
  was_clear_.set(has_cleared() & ~turns_back);
  found.is_due = is_pending_.is_set() | has_crossed | is_about_to_cross | starts_to_move |
                 has_come_to_rest | stops_sliding;

  // While a threshold that has jumped keeps its old side, conditions that read it mean nothing.
  const auto is_unsettled = any_column(is_threshold & found.is_due & ~found.is_at_zero);
  const auto is_ready = among(triggers_.conditions) & (mode == kAbove);
  is_pending_.set(is_pending_.is_set() | (is_ready & found.is_due & ~is_unsettled));
  found.fires = is_ready & is_pending_.is_set();

  const auto rests = (distance.abs() <= drift) & (is_sliding | ~is_moving);
  found.is_stranded = in_junctions(rests) & (mode != 0) & ~any_column(found.is_due);
  found.is_due = found.is_due | found.is_stranded;
  found.is_at_zero = found.is_at_zero | found.is_stranded;
  return found;
}

/// The members of all junctions that leave states free, and in which every guard `rests`.
Tensor GuardWatch::in_junctions(const Tensor& rests) const {
  auto found = at::zeros_like(rests);
  for (const auto& junction : triggers_.junctions) {
    if (!junction.pins_states)
      found = found | (among(junction) & ~any_column(among(junction) & ~rests));
  }
  return found;
}

/// A threshold that can slide tries that first. If its two sides do not both push towards it, it is
/// at once due again, and they tell where it goes. Before that, one that formulas test with `==`
/// tries whether the state rests on it as they are written.
Tensor GuardWatch::mode_at_zero(const Survey& survey) const {
  const auto mode = triggers_.guards()(*modes_);
  const auto is_sliding = mode == kSliding;
  const auto of_limits = at::where(is_sliding, kAbove, at::full_like(mode, kSliding));

  const auto is_ready =
      (survey.trends > 0) | ((survey.trends == 0) & flags_of(triggers_.is_barrier));
  const auto of_conditions = at::where(is_ready, kAbove, at::full_like(mode, kBelow));

  const auto is_pushed = at::maximum(survey.from_below, survey.from_above) > 0;
  const auto way_out = at::where(is_pushed, (survey.from_below - survey.from_above).sign(), 0);
  const auto tries_sliding = flags_of(triggers_.can_slide) & ((mode != 0) | is_pending_.is_set());
  const auto tries_resting =
      flags_of(triggers_.has_own_value) & ((mode != 0) | (survey.trends == 0));
  const auto way_on = at::where(tries_sliding, kSliding, survey.trends.sign());
  const auto of_thresholds = at::where(is_sliding, way_out, at::where(tries_resting, 0, way_on));
  return at::where(among(triggers_.limits()), of_limits,
                   at::where(among(triggers_.conditions), of_conditions, of_thresholds));
}

Tensor GuardWatch::change_mode(const Survey& survey, const Tensor& first) const {
  const auto chosen = first | (survey.is_stranded & any_column(first));
  const auto by_sign = modes_by_sign(survey.values);
  const auto next = at::where(
      survey.is_at_zero,
      at::where(survey.fires, kBelow, at::where(survey.is_stranded, 0, mode_at_zero(survey))),
      triggers_.guards()(by_sign));
  const auto mode = triggers_.guards()(*modes_);
  std::vector modes{at::where(chosen, next, mode)};
  if (triggers_.levels.size > 0) {
    modes.push_back(at::where(triggers_.thresholds(chosen), triggers_.levels(by_sign),
                              triggers_.levels(*modes_)));
  }
  modes_.set(at::cat(modes, 1));
  const auto takes_hold = among(triggers_.limits()) & (next == kSliding);
  const auto offsets = at::where(survey.is_at_zero & ~takes_hold, survey.values, 0);
  offsets_.set(at::where(chosen, offsets, *offsets_));
  const auto tries_resting =
      flags_of(triggers_.has_own_value) & (mode.abs() == 1) & (next == 0) & ~survey.is_stranded;
  is_pending_.set(at::where(chosen, tries_resting, is_pending_.is_set()));
  was_clear_.set(has_cleared() & ~chosen);
  const auto is_caught =
      among(triggers_.thresholds) & (mode == kSliding) & survey.is_at_zero &
      (at::minimum(survey.from_below.abs(), survey.from_above.abs()) <= least_push());
  is_caught_.set(at::where(chosen, is_caught, is_caught_.is_set()));
  return any_column(chosen & takes_hold);
}

}  // namespace odeon
