#include "odeon/core/solve/timers.h"

namespace odeon {

Timers::Timers(const Ode& ode, const Point& at) : none_(at.time.narrow(1, 0, 0)) {
  for (const auto& event : ode.events) {
    if (!event.times) continue;
    firsts_.push_back(event.times(at));
    periods_.push_back(event.period ? event.period(at) : Tensor());
  }
}

Tensor Timers::next(const Tensor& after) const {
  std::vector times{none_};
  for (int64_t i = 0, column = 0; const auto& first : firsts_) {
    const auto own = after.narrow(1, std::exchange(column, column + first.size(1)), first.size(1));
    const auto& period = periods_[i++];
    const auto later = period.defined() ? first + (((own - first) / period).floor() + 1) * period
                                        : at::full_like(first, INFINITY);
    times.push_back(at::where(first > own, first, later));
  }
  return at::cat(times, 1);
}

Tensor Timers::nearest(const Tensor& time) const {
  std::vector times{none_};
  for (size_t i = 0; const auto& first : firsts_) {
    const auto& period = periods_[i++];
    times.push_back(period.defined() ? first + ((time - first) / period + 0.5).floor() * period
                                     : first);
  }
  return at::cat(times, 1);
}

}  // namespace odeon
