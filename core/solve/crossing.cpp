#include "odeon/core/solve/crossing.h"

#include <array>

#include "odeon/core/solve/resolution.h"

namespace odeon {
namespace {

/// Parts of a step this short are judged by their ends. The length doubles every eight rounds, so
/// that a margin that hugs zero costs a bounded number of them.
constexpr double kShortestPart = 1e-12;
/// The coefficients magnify the rounding of the samples by about this.
constexpr double kNoiseGain = 32;
constexpr double kMostRootRounds = 200;

/// A wave can hide between samples at even distances, but not from one at the golden section too.
constexpr double kUnevenFraction = 0.3819660112501051;

/// The quartic through the samples, at kUnevenFraction.
Tensor predict_uneven(const std::array<Tensor, 5>& samples) {
  auto sum = at::zeros_like(samples[0]);
  for (int i = 0; i < 5; ++i) {
    double weight = 1;
    for (int j = 0; j < 5; ++j) weight *= i == j ? 1 : (4 * kUnevenFraction - j) / (i - j);
    sum = sum + weight * samples.at(i);
  }
  return sum;
}

/// Two fractions of a step, with the margins there.
struct Bracket {
  Cell low, at_low, high, at_high;
};

struct Verdicts {
  Tensor is_clear;
  Tensor crosses_once;
};

/// From samples at even distances. NaN counts as clear.
Verdicts judge_samples(const std::array<Tensor, 5>& m, const Tensor& uneven, const Tensor& noise) {
  const auto first = (-13 * m[0] + 48 * m[1] - 36 * m[2] + 16 * m[3] - 3 * m[4]) * (1.0 / 12);
  const auto second = (13 * (m[0] + m[4]) - 64 * (m[1] + m[3]) + 120 * m[2]) * (1.0 / 18);
  const auto third = (-3 * m[0] + 16 * m[1] - 36 * m[2] + 48 * m[3] - 13 * m[4]) * (1.0 / 12);
  // The fourth difference, and the miss of the uneven sample, tell how far the quartic can be
  // trusted.
  const auto doubt =
      (m[0] + m[4] - 4 * (m[1] + m[3]) + 6 * m[2]).abs() + 8 * (uneven - predict_uneven(m)).abs();
  const auto lowest = at::minimum(at::minimum(first, second), third);
  const auto lowest_sample = at::minimum(at::minimum(m[1], m[2]), at::minimum(m[3], m[4]));
  const auto may_dip = (lowest - doubt < -kNoiseGain * noise) | (lowest_sample < 0);
  const auto comes_back =
      ((first < 0) & (at::maximum(second, third) > 0)) | ((second < 0) & (third > 0));
  return {~may_dip, (m[4] < 0) & ~comes_back & (8 * doubt <= m[0] - m[4] + kNoiseGain * noise)};
}

/// Moves the bracket along the step, until it holds the first crossing or reaches the end.
void find_bracket(Control& control, const Margins& margins, const Bracket& bracket) {
  const auto width = control.cell(at::ones_like(*bracket.low));
  const auto shortest = control.cell(at::full_like(*width, kShortestPart));
  const auto is_found = control.cell(at::zeros_like(*width));
  control.repeat([&] { return ~is_found.is_set() & (*bracket.low < 1); },
                 [&] {
                   const auto low = *bracket.low;
                   const auto high = (low + *width).clamp_max(1);
                   std::array<Tensor, 5> samples{*bracket.at_low};
                   for (int i = 1; i < 5; ++i)
                     samples.at(i) = margins.at(i == 4 ? high : low + 0.25 * i * (high - low));
                   const auto [is_clear, crosses_once] = judge_samples(
                       samples, margins.at(low + kUnevenFraction * (high - low)), margins.noise);
                   const auto is_decided =
                       ~any_column(~is_clear & ~crosses_once) | (high - low <= *shortest);
                   const auto ends_below = any_column(samples[4] < 0);
                   const auto passes = is_decided & ~ends_below;
                   is_found.set(is_decided & ends_below);
                   bracket.high.set(high);
                   bracket.at_high.set(samples[4]);
                   bracket.low.set(at::where(passes, high, low));
                   bracket.at_low.set(at::where(passes, samples[4], samples[0]));
                   width.set(at::where(passes, 2 * (high - low), 0.5 * (high - low)));
                   shortest.set(*shortest * std::exp2(1.0 / 8));
                 });
}

void close_bracket(Control& control, const Margins& margins, const Bracket& bracket) {
  const auto zero = at::zeros_like(*bracket.low);
  const auto rounds = control.cell(zero);
  const auto low_weight = control.cell(zero + 1);
  const auto high_weight = control.cell(zero + 1);
  const auto moved_high = control.cell(zero);
  const auto is_open = [&] {
    return any_column(*bracket.at_high < -margins.noise) &
           (*bracket.high - *bracket.low > 4 * kRounding) & (*rounds < kMostRootRounds);
  };
  control.repeat(is_open, [&] {
    // Aimed a little past zero, where the search can end.
    const auto above = *low_weight * (*bracket.at_low + 0.5 * margins.noise);
    const auto below = *high_weight * (*bracket.at_high + 0.5 * margins.noise);
    const auto shares = above / (above - below);
    const auto secant = at::where((below < 0) & (shares >= 0), shares, 1).amin(1, true);
    // Bisection now and then guarantees the progress that secants do not.
    const auto share = at::where(at::remainder(*rounds, 4) == 3, 0.5, secant);
    const auto low = *bracket.low;
    const auto high = *bracket.high;
    const auto fraction = (low + share * (high - low)).clamp(low + kRounding, high - kRounding);
    const auto found = margins.at(fraction);
    const auto is_past = any_column(found < 0);
    const auto repeats = (is_past == moved_high.is_set()) & (*rounds > 0);
    low_weight.set(at::where(is_past, at::where(repeats, 0.5 * *low_weight, *low_weight), 1));
    high_weight.set(at::where(is_past, 1, at::where(repeats, 0.5 * *high_weight, *high_weight)));
    moved_high.set(is_past);
    bracket.low.set(at::where(is_past, low, fraction));
    bracket.at_low.set(at::where(is_past, *bracket.at_low, found));
    bracket.high.set(at::where(is_past, fraction, high));
    bracket.at_high.set(at::where(is_past, found, *bracket.at_high));
    rounds.increment();
  });
}

Bracket first_bracket(Control& control, const Margins& margins) {
  const auto zero = at::zeros_like(margins.at_start.narrow(1, 0, 1));
  const Bracket bracket{control.cell(zero), control.cell(margins.at_start), control.cell(zero),
                        control.cell(margins.at_start)};
  find_bracket(control, margins, bracket);
  return bracket;
}

}  // namespace

Crossing first_crossing(Control& control, const Margins& margins) {
  const auto bracket = first_bracket(control, margins);
  close_bracket(control, margins, bracket);
  return {*bracket.high, *bracket.at_high < 0};
}

Crossing past_first_crossing(Control& control, const Margins& margins) {
  const auto bracket = first_bracket(control, margins);
  return {*bracket.high, *bracket.at_high < 0};
}

}  // namespace odeon
