#include "odeon/core/solve/step_control.h"

#include "odeon/core/solve/consistency.h"
#include "odeon/core/solve/resolution.h"

namespace odeon {
namespace {

// The usual choices; see Hairer, Norsett and Wanner, section II.4.
constexpr double kSafety = 0.9;
constexpr double kMostShrink = 0.2;
constexpr double kMostGrowth = 5;
constexpr double kRatioToHalve = 20;
/// How many times its estimate the error across a table's corner can be. The first stage of tsit5
/// weighs 54 times as much in the result as in the estimate.
constexpr double kErrorAtCorner = 50;
/// States that start at zero are judged as if they were at least this large. Otherwise the far tail
/// of a pulse would be followed to eight digits, from 1e-300 on.
constexpr double kLeastScale = 1e-16;
/// For a state that stays below this, `atol` shrinks in proportion.
constexpr double kSmallState = 3e-5;
constexpr double kRejectionsOfRounding = 6;
/// Gradients need fewer digits than states.
constexpr double kGradientSlack = 30;
/// Accuracy alone keeps h times the largest eigenvalue well below this.
constexpr double kStiffProduct = 0.7;
constexpr double kStiffSteps = 100;

/// Unequal, so that the effects of two columns do not cancel.
Tensor uneven_weights(int64_t count, double first) {
  return at::arange(count, at::kDouble).add(first).rsqrt();
}

}  // namespace

Tensor shortest_step(const Track& track) {
  return at::maximum(kShortestStep * (*track.time).abs(), 1e-40 * track.longest_step);
}

Tensor all_finite(const Tensor& values) { return values.abs().sum(1, true) < INFINITY; }

StepControl::StepControl(const Track& track, const Method& method, const SolverOptions& options)
    : track_(track),
      method_(method),
      options_(options),
      peaks_(track.control.cell((*track.state).abs())),
      perturbation_(track.control.cell(at::zeros_like(*peaks_))),
      perturbation_peaks_(track.control.cell(at::zeros_like(*peaks_))),
      rejections_(track.control.cell(track.number(0))),
      roundings_(track.control.cell(at::zeros_like(*peaks_))),
      perturbed_eigenvalue_(track.control.cell(track.number(0))),
      stiff_steps_(track.control.cell(track.number(0))),
      root_peaks_(track.control.cell(track.number(0).expand({-1, track.dynamics.root_count()}))) {
  track.h.set(0.01 * track.longest_step);
  if (track.dynamics.bend_count() > 0) bend_watch_.emplace(track, options.rtol);
}

void StepControl::restart_perturbation(const Tensor& restarts) const {
  track_.control.when(track_.keeps_records, [&] {
    const auto is_lost = ~((*perturbation_).abs().sum(1, true) < 1e100);
    track_.control.when(restarts | is_lost, [&] {
      const auto sizes = at::where(*peaks_ > 0, *peaks_, 1);
      perturbation_.set(sizes * uneven_weights(sizes.size(1), 3.5));
      perturbation_peaks_.set(*perturbation_);
    });
  });
}

/// The worst error as a share of what is allowed; infinite if the step gave no numbers.
Tensor StepControl::error_ratio(const StepResult& result, const Tensor& h,
                                const Tensor& is_shortest) const {
  const auto size = at::maximum((*track_.state).abs(), result.state.abs());
  const auto peak = at::maximum(size, *peaks_);
  const auto largest = peak.amax(1, true);
  const auto starts_at_zero = track_.ports.initial(track_.arguments).abs().amax(1, true) == 0;
  const auto scale =
      at::where(starts_at_zero, largest.clamp_min(kLeastScale), largest).clamp_max(1);
  // Each state is judged by its own size, whatever its unit. But one that only rounding moves has
  // no size, and shows that by failing however short the step.
  track_.control.when(*rejections_ >= kRejectionsOfRounding, [&] {
    const auto in_longest_step = 10 * result.error.abs() * (track_.longest_step / h);
    roundings_.set(at::where(in_longest_step < INFINITY, at::maximum(*roundings_, in_longest_step),
                             *roundings_));
  });
  const auto own =
      at::maximum(options_.atol / kSmallState * peak.clamp_min(kLeastScale), *roundings_);
  // A kernel is checked on one attempt, whose verdict must not hang on rounding.
  const auto is_check = track_.ports.most_attempts(track_.arguments) == 1;
  // States that leave zero at a jump have no size to be relative to, however short the step.
  const auto floor = at::where(is_shortest | (largest == 0) | is_check, options_.atol,
                               at::minimum(own, options_.atol * scale));
  // A jump within the shortest step is judged by the state's whole range.
  const auto allowed = floor + options_.rtol * at::where(is_shortest, peak, size);
  const auto ratio = (result.error.abs() / allowed).amax(1, true);
  return at::where(all_finite(result.state) & (ratio < INFINITY), ratio, INFINITY);
}

StepControl::Attempt StepControl::attempt(const Tensor& to, const Tensor& modes,
                                          bool needs_interpolant, bool may_keep_records) const {
  auto& control = track_.control;
  const auto count = track_.dynamics.ode().size();
  const auto& fitted = track_.constants.fitted;
  auto unknowns = at::cat({*track_.state, fitted}, 1);
  std::optional<Variable> variable;
  if (may_keep_records) unknowns = variable.emplace(unknowns).value();
  const auto span = track_.span(*track_.time, to, modes, unknowns.slice(1, count));
  auto state = unknowns.slice(1, 0, count);
  // A perturbation must keep the algebraic equations too.
  if (const auto* constraints = track_.dynamics.constraints(); constraints != nullptr && variable) {
    state = with_gradient_of(constraints->solved(track_.dynamics.equations(), span.at(0.0, state),
                                                 constraints->part(state)),
                             state);
  }
  const auto result = span.step(
      method_, state, {.error = true, .interpolant = needs_interpolant || bend_watch_.has_value()});
  const auto is_shortest = span.h() <= 2 * shortest_step(track_);
  const auto ratio = control.cell(error_ratio(result, span.h(), is_shortest));
  if (track_.dynamics.constraints() != nullptr) {
    const auto has_left =
        leaves_its_branch(track_, span.at(0.0, *track_.state), span.at(1.0, result.state));
    ratio.set(at::where(has_left & ~is_shortest, (*ratio).clamp_min(kRatioToHalve), *ratio));
  }
  const auto seen_share = control.cell(track_.number(1));
  if (bend_watch_) {
    control.when((*ratio <= 1) & (span.h() > 1e3 * shortest_step(track_)),
                 [&] { seen_share.set(bend_watch_->seen_share(span, result)); });
  }
  if (const auto& dynamics = track_.dynamics; dynamics.reads_tables()) {
    const auto first = dynamics.table_pieces(span.at(0.0, *track_.state));
    const auto last = dynamics.table_pieces(span.at(1.0, result.state));
    const auto is_long = span.h() > 1e3 * shortest_step(track_);
    const auto passed = at::where(is_long, (last - first).abs().amax(1, true), 0);
    ratio.set(at::where(passed > 0, kErrorAtCorner * *ratio, *ratio));
    // A step that passed a whole piece of a table between its stages would feel nothing of it.
    seen_share.set(at::where((passed > 1) & (*ratio <= 1),
                             at::minimum(*seen_share, 1 / passed.ceil()), *seen_share));
  }

  control.when(track_.keeps_records, [&] {
    if (!variable) return;
    const auto of_fitted = at::where(fitted == 0, 1, fitted) * uneven_weights(fitted.size(1), 2);
    std::vector watched{result.state, result.error};
    if (result.stage_gaps.defined()) watched.push_back(result.stage_gaps);
    const auto changes =
        variable->derivative(at::cat(watched, 1), at::cat({*perturbation_, of_fitted}, 1));
    const auto moved = changes.split(count, 1);
    if (result.stage_gaps.defined())
      perturbed_eigenvalue_.set(largest_eigenvalue(changes.slice(1, 2 * count)));
    const auto peaks = at::maximum(*perturbation_peaks_, moved[0].abs());
    const auto ratios = moved[1].abs() / (kGradientSlack * options_.rtol * peaks);
    // The perturbation may be singular where the states are not, as at sqrt(0).
    const auto counts =
        (ratios < INFINITY) & (span.h() > 1e-6 * track_.longest_step) & ~is_shortest;
    ratio.set(at::maximum(*ratio, at::where(counts, ratios, 0).amax(1, true)));
    const auto holds = (*ratio <= 1) & (*seen_share == 1);
    perturbation_.set(at::where(holds, moved[0], *perturbation_));
    perturbation_peaks_.set(at::where(holds, peaks, *perturbation_peaks_));
  });
  variable.reset();

  const auto is_accepted = (*ratio <= 1) & (*seen_share == 1);
  peaks_.set(at::where(is_accepted, at::maximum(*peaks_, result.state.abs()), *peaks_));
  choose_length(span.h(), *ratio);
  track_.h.set(at::where(*seen_share < 1, *seen_share * span.h(), *track_.h));
  return {result, is_accepted};
}

void StepControl::choose_length(const Tensor& h, const Tensor& ratio) const {
  const auto wanted = *track_.h;
  const auto shortest = shortest_step(track_);
  const auto is_rejected = ratio > 1;
  const auto is_stuck = is_rejected & (wanted <= shortest);
  track_.end_if(is_stuck & (ratio < INFINITY), Outcome::StepTooShort);
  track_.end_if(is_stuck, Outcome::NotFinite);

  // Held off zero, for which vector libraries take a slow path.
  const auto factor = kSafety * ratio.clamp_min(1e-30).pow(-1.0 / method_.error_order());
  const auto longer = at::maximum(h, wanted);
  auto next = at::minimum(h * factor, at::where(*rejections_ > 0, longer, kMostGrowth * longer));
  // A step that was cut short to land on a stop says little against a longer one.
  next = at::where(h < 0.5 * wanted, at::maximum(next, wanted), next);
  next = at::where(is_rejected, h * factor.clamp_min(kMostShrink), next);
  track_.h.set(at::maximum(shortest, at::minimum(next, track_.longest_step)));
  rejections_.set(at::where(is_rejected, *rejections_ + 1, 0));
}

void StepControl::note_crossing(const Tensor& has_crossed, const Tensor& fraction,
                                const Tensor& h) const {
  const auto least = at::maximum(1e-6 * track_.longest_step, shortest_step(track_));
  const auto enough = at::maximum(h * (2 * fraction).clamp_min(0.25), least);
  track_.h.set(at::where(has_crossed, at::minimum(*track_.h, enough), *track_.h));
}

void StepControl::approach_roots(const StepSpan& span, const StepResult& result) const {
  const auto& dynamics = track_.dynamics;
  if (dynamics.root_count() == 0) return;
  const auto before = dynamics.roots(span.at(0.0, *track_.state));
  const auto after = dynamics.roots(span.at(1.0, result.state));
  root_peaks_.set(at::maximum(*root_peaks_, before));
  const auto runs_out = (after < before) & (after > kRounding * *root_peaks_);
  const auto time_left = at::where(runs_out, span.h() * after / (before - after), INFINITY);
  const auto least = at::maximum(1e-9 * track_.longest_step, 1e3 * shortest_step(track_));
  track_.h.set(at::minimum(*track_.h, at::maximum(0.25 * time_left.amin(1, true), least)));
}

Tensor StepControl::proves_stiff(const StepResult& result, const Tensor& h,
                                 const Tensor& stop) const {
  const auto is_limited = (h * largest_eigenvalue(result.stage_gaps) > kStiffProduct) |
                          (h * *perturbed_eigenvalue_ > kStiffProduct);
  stiff_steps_.set(at::where(is_limited, *stiff_steps_ + 1, (*stiff_steps_ - 1).clamp_min(0)));
  const auto time = *track_.time;
  return (*stiff_steps_ > kStiffSteps) &
         (track_.end() - time > track_.dynamics.affordable_steps() * h) & (stop - time > 20 * h);
}

}  // namespace odeon
