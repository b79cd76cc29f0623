#pragma once

#include "odeon/core/data/stamps.h"

namespace odeon {

/// How a place's clocks differ from UTC, from 1970 to 2037. Outside that, they keep the nearest
/// offset.
class Zone {
 public:
  /// `name` is one such as `Europe/Madrid` or `UTC`, or an offset such as `+08:00`.
  explicit Zone(const std::string& name, const Place& place = {});
  explicit Zone(std::chrono::minutes offset)
      : periods_{{std::chrono::microseconds::min(), offset}} {}

  struct Period {
    std::chrono::microseconds start;  ///< Since the epoch, in UTC.
    std::chrono::minutes offset;
  };
  const std::vector<Period>& periods() const { return periods_; }

  /// What clocks show at a moment.
  Stamp at(std::chrono::microseconds since_epoch) const;

  /// The first and the last moment at which clocks show `wall`. They differ in a repeated hour. In
  /// a skipped one, both are what the earlier offset gives, and so show a later time.
  std::pair<Stamp, Stamp> moments_of(WallTime wall) const;

 private:
  std::vector<Period> periods_;
};

/// Gives offsets to the stamps `rows` of one series, which have none. A repeated hour is told apart
/// by the order of the rows; a time that the zone skips is an error.
void localise(std::span<Stamp> stamps, std::span<const size_t> rows, const Zone& zone,
              const PlaceOfRow& place);

/// For stamps without a zone: throws where they skip or repeat an hour as clocks do when they
/// change.
void refuse_clock_change(std::span<const Stamp> stamps, std::span<const size_t> rows,
                         const PlaceOfRow& place);

}  // namespace odeon
