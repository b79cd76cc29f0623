#pragma once

#include <cstdint>

#include "odeon/core/data/zone.h"

namespace odeon {

enum class TimeUnit : uint8_t { Unset, Seconds, Minutes, Hours, Days };
inline const std::vector<std::string> kTimeUnitNames{"unset", "seconds", "minutes", "hours",
                                                     "days"};
inline const std::string& name_of(TimeUnit unit) {
  return kTimeUnitNames.at(static_cast<size_t>(unit));
}

double seconds_in(TimeUnit unit);

/// Turns stamps into the model's time, which counts `unit`s that really pass from `origin`.
/// A stamp without an offset is a time in `zone`.
struct Clock {
  Stamp origin;
  TimeUnit unit = TimeUnit::Seconds;
  std::optional<Zone> zone;  ///< Without one, clocks never change and show no offset.

  double time(const Stamp& stamp) const;
  double time(std::chrono::microseconds since_epoch) const;

  /// What clocks show at `time`.
  Stamp stamp(double time) const;
  std::string text(double time) const { return text_of(stamp(time)); }

  /// The time at which clocks have moved on by `shown` since the origin: 24 hours is the next
  /// day's same hour, however long that day is.
  double after_wall_time(double shown) const;

  double units_per_day() const;
};

/// An origin without an offset is a time in `zone`.
Clock make_clock(Stamp origin, TimeUnit unit, const std::optional<Zone>& zone);

}  // namespace odeon
