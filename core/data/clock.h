#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "odeon/core/error.h"

namespace odeon {

/// A date and time as written, with its offset from UTC if it names one.
struct Stamp {
  std::chrono::local_time<std::chrono::microseconds> local;
  std::optional<std::chrono::minutes> offset;
  bool operator==(const Stamp&) const = default;
};

/// Reads a column of dates. `format` is a strptime pattern, or `unix`. If it is empty, the one
/// common spelling that fits every cell is taken; two that fit, such as day-first and month-first,
/// are an error.
std::vector<Stamp> parse_stamps(std::span<const std::string_view> cells, const std::string& format,
                                const std::function<Place(size_t row)>& place);

enum class TimeUnit : uint8_t { Unset, Seconds, Minutes, Hours, Days };

inline const std::vector<std::string> kTimeUnitNames{"unset", "seconds", "minutes", "hours",
                                                     "days"};
inline const std::string& name_of(TimeUnit unit) {
  return kTimeUnitNames.at(static_cast<size_t>(unit));
}

/// Turns stamps into the model's time, which counts `unit`s from `origin`.
/// A stamp without an offset has the origin's.
struct Clock {
  Stamp origin;
  TimeUnit unit = TimeUnit::Seconds;

  double time(const Stamp& stamp) const;
  /// The date and time that `time` stands for, as `parse_stamps` reads it.
  std::string text(double time) const;
};

}  // namespace odeon
