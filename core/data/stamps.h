#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "odeon/core/error.h"

namespace odeon {

using WallTime = std::chrono::local_time<std::chrono::microseconds>;

/// A date and time as written, with its offset from UTC if it names one.
struct Stamp {
  WallTime local;
  std::optional<std::chrono::minutes> offset;

  /// In UTC; a stamp without an offset counts as that.
  std::chrono::microseconds since_epoch() const {
    return local.time_since_epoch() - offset.value_or(std::chrono::minutes(0));
  }
  bool operator==(const Stamp&) const = default;
};

using PlaceOfRow = std::function<Place(size_t row)>;

/// Reads a column of dates. `format` is a strptime pattern, or `unix`. If it is empty, the one
/// common spelling that fits every cell is taken; two that fit, such as day-first and month-first,
/// are an error.
std::vector<Stamp> parse_stamps(std::span<const std::string_view> cells, const std::string& format,
                                const PlaceOfRow& place);

/// Whether a strptime pattern has `%` with one of these letters.
bool has_directive(std::string_view format, std::string_view letters);

/// With `%T` and `%R` written in full, and without the `.%f` that `%S` reads anyway.
std::string spelled_out(std::string format);

/// Throws for a pattern that would misread the half of the day, or that is no pattern.
void validate_time_format(const std::string& format, const Place& place);

/// As `parse_stamps` reads it.
std::string text_of(const Stamp& stamp);

}  // namespace odeon
