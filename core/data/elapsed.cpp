#include "odeon/core/data/elapsed.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "odeon/core/data/csv_rows.h"

namespace odeon {
namespace {

constexpr std::array<std::string_view, 11> kElapsedSpellings{
    "%H:%M:%S",          "%d.%H:%M:%S",     "%d d %H:%M:%S",    "%d-%H:%M:%S",
    "%d %H:%M:%S",       "%d day %H:%M:%S", "%d days %H:%M:%S", "%d day, %H:%M:%S",
    "%d days, %H:%M:%S", "%I:%M:%S %p",     "%I:%M %p"};

constexpr double kSecondsPerHour = 3600;

/// Matches one cell with one pattern. The date library cannot, as its hours end at 23.
class DurationMatcher {
 public:
  explicit DurationMatcher(std::string_view cell) : rest_(cell) {}

  std::optional<double> seconds(std::string_view pattern) {
    const double sign = take("-") ? -1 : 1;
    for (size_t i = 0; i < pattern.size(); ++i) {
      if (pattern[i] == ' ') {
        while (rest_.starts_with(' ')) rest_.remove_prefix(1);
      } else if (pattern[i] == '%' && i + 1 < pattern.size()) {
        ++i;
        if (!take_field(pattern[i], pattern.substr(i + 1))) return std::nullopt;
      } else if (!take(pattern.substr(i, 1))) {
        return std::nullopt;
      }
    }
    return rest_.empty() ? std::optional(sign * (whole_ + fraction_)) : std::nullopt;
  }

 private:
  bool take(std::string_view word) {
    if (lower_case(rest_.substr(0, word.size())) != lower_case(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::string_view take_digits(size_t most) {
    const auto digits = rest_.substr(0, std::min(rest_.find_first_not_of("0123456789"), most));
    rest_.remove_prefix(digits.size());
    return digits;
  }

  bool take_fraction() {
    constexpr size_t kMostDigits = 30;
    const auto text = "0." + std::string(take_digits(kMostDigits));
    std::from_chars(text.data(), text.data() + text.size(), fraction_);
    return text.size() > 2;
  }

  bool take_field(char field, std::string_view pattern_after) {
    if (field == 'f') return take_fraction();
    if (field == 'p') {
      const bool is_afternoon = take("pm");
      if (is_afternoon) whole_ += 12 * kSecondsPerHour;
      return is_afternoon || take("am");
    }
    const bool is_first = std::exchange(is_first_, false);
    const auto digits = take_digits(is_first && !pattern_after.starts_with('%') ? 9 : 2);
    int value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc{})
      return false;
    switch (field) {
      case 'd':
        whole_ += 24 * kSecondsPerHour * value;
        return true;
      case 'H':
        whole_ += kSecondsPerHour * value;
        return is_first || value < 24;
      case 'I':
        whole_ += kSecondsPerHour * (value % 12);
        return value >= 1 && value <= 12;
      case 'M':
        whole_ += 60.0 * value;
        return is_first || value < 60;
      case 'S':
        whole_ += value;
        if (!pattern_after.contains("%f") && (take(".") || take(",")) && !take_fraction())
          return false;
        return is_first || value < 60;
      default:
        return false;
    }
  }

  std::string_view rest_;
  double whole_ = 0;
  double fraction_ = 0;
  bool is_first_ = true;
};

std::optional<double> elapsed_seconds(std::string_view cell, const std::string& pattern) {
  if (!pattern.empty()) {
    const auto seconds = DurationMatcher(cell).seconds(pattern);
    // Cyclers write the days only from the second day on.
    if (seconds || !pattern.ends_with("%H:%M:%S")) return seconds;
  }
  for (const auto spelling : kElapsedSpellings) {
    if (const auto seconds = DurationMatcher(cell).seconds(spelling)) return seconds;
  }
  return std::nullopt;
}

bool has_two_fields(std::string_view cell) {
  return DurationMatcher(cell).seconds("%M:%S").has_value();
}

}  // namespace

bool is_elapsed(std::string_view first_cell, const std::string& format) {
  if (!format.empty())
    return has_directive(format, "HIMSTR") && !has_directive(format, "YyCmbBhFDxcjG");
  const auto cell = with_plain_blanks(first_cell);
  const bool starts_as_clock = starts_with_number(cell) && cell.contains(':') &&
                               cell.find_first_not_of("0123456789:.,") == std::string::npos;
  return starts_as_clock || elapsed_seconds(cell, "");
}

std::vector<double> parse_elapsed(std::span<const std::string_view> cells,
                                  const std::string& format, const PlaceOfRow& place) {
  const auto pattern = spelled_out(format);
  std::vector<double> times;
  times.reserve(cells.size());
  for (const auto cell : cells) {
    if (const auto seconds = elapsed_seconds(with_plain_blanks(cell), pattern)) {
      times.push_back(*seconds);
      continue;
    }
    const auto here = place(times.size());
    here.require(!cell.empty(), "the time is missing");
    here.require(format.empty(), "'{}' is not a valid time in the format {}", excerpt(cell),
                 format);
    here.require(!times.empty() || !has_two_fields(cell),
                 "'{}' may be hours and minutes, or minutes and seconds; set time_format to "
                 "\"%H:%M\" or \"%M:%S\". If another column has the date, name both, as in "
                 "data.time: [Date, Hour]",
                 excerpt(cell));
    here.fail("'{}' is not a valid time{}", excerpt(cell),
              times.empty() ? "; write it as h:mm:ss, or set time_format, such as "
                              "\"%d:%H:%M:%S\" for days or \"%H:%M:%S:%f\" for milliseconds"
                            : " like those above it");
  }
  return times;
}

void refuse_restart(std::span<const std::string_view> cells, std::span<const double> times,
                    std::span<const size_t> rows, const PlaceOfRow& place) {
  size_t rises = 0;
  std::vector<size_t> falls;
  for (size_t i = 1; i < rows.size(); ++i) {
    if (times[rows[i]] > times[rows[i - 1]]) ++rises;
    if (times[rows[i]] < times[rows[i - 1]]) falls.push_back(i);
  }
  const bool is_newest_first = rises == 0 && falls.size() > 1;
  if (falls.empty() || is_newest_first) return;
  const auto row = rows[falls[0]];
  place(row).fail(
      "the time goes back from {} to {}. If it passes midnight, name the date's column too, as in "
      "data.time: [Date, Hour]. If it restarts with each step or test, take the column of total "
      "time, or set data.node. Otherwise, sort the rows",
      cells[rows[falls[0] - 1]], cells[row]);
}

}  // namespace odeon
