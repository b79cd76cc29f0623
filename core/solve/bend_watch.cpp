#include "odeon/core/solve/bend_watch.h"

#include "odeon/core/solve/crossing.h"
#include "odeon/core/solve/resolution.h"

namespace odeon {

BendWatch::BendWatch(const Track& track, double tolerance)
    : track_(track),
      tolerance_(tolerance),
      peaks_(track.control.cell(track.number(0).expand({-1, track.dynamics.bend_count()}))) {}

Tensor BendWatch::seen_share(const StepSpan& span, const StepResult& step) const {
  const auto& dynamics = track_.dynamics;
  const auto start = span.at(0.0, *track_.state);
  const auto first = dynamics.bends(start);
  const auto last = dynamics.bends(span.at(1.0, step.state));
  peaks_.set(at::where(first.abs() < INFINITY, at::maximum(*peaks_, first.abs()), *peaks_));
  const auto noise = 64 * kRounding * *peaks_ +
                     tolerance_ * dynamics.bend_change(start, unevenly(*track_.state)).abs();

  // A bend between the two ends is felt by the stages there.
  const auto side = at::where(first * last > 0, first.sign(), 0);
  const auto margins = [&](const Tensor& bends) { return side * bends + noise; };
  const auto along_step = [&](const Tensor& fraction) {
    return margins(dynamics.bends(span.at(fraction, step.interpolant(fraction))));
  };
  // The search forgives dips of many times the noise that it is given.
  return past_first_crossing(track_.control, {margins(first), noise / 32, along_step}).fraction;
}

}  // namespace odeon
