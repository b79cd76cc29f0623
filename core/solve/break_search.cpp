#include "odeon/core/solve/break_search.h"

#include <numbers>

#include "odeon/core/solve/resolution.h"

namespace odeon {
namespace {

/// Of the whole span: how close to t = 0 a switch is still located to its last digit.
constexpr double kFinestShare = 1e-18;
/// Bounds that stay open, as for `t * t - 2 * t + 1 < 0` near 1, are followed for this many rounds.
/// After that the intervals that are trusted by their ends grow, up to this share of the span.
constexpr double kPatientRounds = 200;
constexpr double kCoarsestShare = 1.0 / 4096;
/// Of the longest step: breaks close in on a pole no further.
constexpr double kFinestDetail = 1e-9;

class BreakSearch {
 public:
  BreakSearch(Control& control, const TimeFormulas& formulas, const StepInputs& in,
              const Tensor& arguments)
      : control_(control),
        formulas_(formulas),
        in_(in),
        end_(BreakArguments().end(arguments)),
        span_(end_ - BreakArguments().start(arguments)),
        longest_step_(BreakArguments().longest_step(arguments)),
        time_(control.cell(BreakArguments().start(arguments))),
        piece_(control.cell(at::maximum(span_, longest_step_))),
        count_(control.cell(at::zeros_like(span_))) {}

  void run(int64_t most_breaks) {
    const auto may_go_on = [&] { return *count_ <= most_breaks; };
    control_.repeat([&] { return (*time_ < end_) & may_go_on(); },
                    [&] {
                      const auto until = formulas_.level_count == 0 ? end_ : next_switch();
                      const auto last_break = control_.cell(*time_);
                      control_.repeat(
                          [&] { return (*time_ < until) & (longest_step_ > 0) & may_go_on(); },
                          [&] { resolve_detail(until, last_break); });
                      time_.set(until);
                      control_.when(until < end_, [&] { add_break(until); });
                    });
  }

 private:
  Tensor over(const compile::GraphFunction& function, const Tensor& from, const Tensor& to) const {
    return function({in_.carry, in_.fitted, in_.fixed, at::cat({from, to}, 1)});
  }
  Tensor nudge(const Tensor& time) const {
    return at::maximum(kTimeNudge * time.abs(), kFinestShare * span_);
  }
  void add_break(const Tensor& time) {
    control_.append(0, time);
    count_.increment();
  }

  /// The first time at which a level has changed, or the end.
  Tensor next_switch() {
    const auto from = *time_ + nudge(*time_);
    const auto levels = over(formulas_.levels, from, from);
    const auto cleared = control_.cell(from);  // No level changes up to here,
    const auto changed = control_.cell(at::full_like(from, INFINITY));  // and one has by here.
    const auto width = control_.cell(span_);
    const auto rounds = control_.cell(at::zeros_like(from));
    const auto clear_in_a_row = control_.cell(at::zeros_like(from));
    Tensor middle;
    const auto is_open = [&] {
      middle = *cleared + 0.5 * (*changed - *cleared);
      const auto is_located = (*changed - *cleared <= kRounding * kFinestShare * span_) |
                              (middle == *cleared) | ((middle == *changed) & (middle < INFINITY));
      return (*cleared < end_) & ~is_located;
    };
    control_.repeat(is_open, [&] {
      const auto begin = *cleared;
      const auto end = at::minimum(at::minimum(begin + *width, middle), end_);
      const auto differs = any_column((over(formulas_.levels, end, end) - levels).abs() > 0);
      const auto may_switch = over(formulas_.may_switch, begin, end) != 0;
      const auto impatience = ((*rounds - kPatientRounds) * (std::numbers::ln2 / 8)).exp();
      const auto trusted =
          at::maximum(nudge(begin), span_ * (kFinestShare * impatience).clamp_max(kCoarsestShare));
      const auto is_doubtful = may_switch & (end - begin > trusted);
      const auto passes = ~differs & ~is_doubtful;
      changed.set(at::where(differs, end, *changed));
      cleared.set(at::where(passes, end, begin));
      width.set(at::where(passes, 2 * *width, at::where(differs, *width, 0.5 * (end - begin))));
      clear_in_a_row.set(at::where(may_switch, 0, *clear_in_a_row + 1));
      rounds.set(at::where(*clear_in_a_row > 3, 0, *rounds + 1));
    });
    return at::minimum(*changed, end_);
  }

  /// Tries one piece of time. Looking as far again beyond it, and letting pieces grow only slowly,
  /// grades them on both sides of a feature.
  void resolve_detail(const Tensor& until, const Cell& last_break) {
    const auto begin = *time_;
    const auto piece = *piece_;
    const auto from = begin + nudge(begin);
    const auto to = at::maximum(from, at::minimum(begin + 2 * piece, until - nudge(until)));
    const auto finest = at::maximum(kFinestDetail * longest_step_, 16 * nudge(begin));
    const auto is_too_long = (over(formulas_.has_detail, from, to) != 0) & (piece > finest);
    const auto is_short = piece < longest_step_;
    const auto end = at::minimum(begin + at::maximum(piece, finest), until);
    control_.when(~is_too_long & is_short, [&] {
      control_.when(*last_break < begin, [&] { add_break(begin); });
      add_break(end);
      last_break.set(end);
    });
    time_.set(at::where(is_too_long, begin, end));
    // The longest step is tried on the way down, since it needs no breaks.
    const auto shorter =
        at::where(piece > longest_step_, at::maximum(0.5 * piece, longest_step_), 0.5 * piece);
    piece_.set(at::where(is_too_long, shorter,
                         at::minimum(1.5 * piece, at::maximum(span_, longest_step_))));
  }

  Control& control_;
  const TimeFormulas& formulas_;
  const StepInputs& in_;
  Tensor end_, span_, longest_step_;
  Cell time_, piece_, count_;
};

}  // namespace

Program break_search(const Ode& ode, const TimeFormulas& formulas, int64_t most_breaks) {
  const auto function = [formulas, most_breaks, fixed = ode.fixed](Control& control,
                                                                   const StepInputs& in) {
    BreakSearch(control, formulas, in, in.fixed.slice(1, fixed)).run(most_breaks);
  };
  return {.function = function,
          .columns = {.fitted = ode.fitted, .fixed = ode.fixed + BreakArguments().columns()},
          .log_columns = {1}};
}

}  // namespace odeon
