#include "odeon/core/data/clock.h"

#include <array>
#include <cmath>

namespace odeon {
namespace {

double microseconds_in(TimeUnit unit) { return 1e6 * seconds_in(unit); }

std::chrono::microseconds lasting(double time, TimeUnit unit) {
  return std::chrono::microseconds(std::llround(time * microseconds_in(unit)));
}

}  // namespace

double seconds_in(TimeUnit unit) {
  constexpr std::array kSeconds{1.0, 1.0, 60.0, 3600.0, 86400.0};
  return kSeconds.at(static_cast<size_t>(unit));
}

Clock make_clock(Stamp origin, TimeUnit unit, const std::optional<Zone>& zone) {
  if (!zone) return {{origin.local}, unit};
  return {origin.offset ? origin : zone->moments_of(origin.local).first, unit, zone};
}

double Clock::time(const Stamp& stamp) const {
  return time((zone && !stamp.offset ? zone->moments_of(stamp.local).first : stamp).since_epoch());
}

double Clock::time(std::chrono::microseconds since_epoch) const {
  return static_cast<double>((since_epoch - origin.since_epoch()).count()) / microseconds_in(unit);
}

Stamp Clock::stamp(double time) const {
  const auto since_epoch = origin.since_epoch() + lasting(time, unit);
  return zone ? zone->at(since_epoch) : Stamp{WallTime(since_epoch)};
}

double Clock::after_wall_time(double shown) const {
  return time(Stamp{stamp(0).local + lasting(shown, unit)});
}

double Clock::units_per_day() const {
  return microseconds_in(TimeUnit::Days) / microseconds_in(unit);
}

}  // namespace odeon
