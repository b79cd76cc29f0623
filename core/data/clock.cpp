#include "odeon/core/data/clock.h"

// The library's own English names, since libstdc++'s reader drops "PM".
#undef ONLY_C_LOCALE
#define ONLY_C_LOCALE 1
#include <date/date.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <sstream>

namespace odeon {
namespace {

using std::chrono::microseconds;
using std::chrono::minutes;

double microseconds_in(TimeUnit unit) {
  constexpr std::array kSeconds{1.0, 1.0, 60.0, 3600.0, 86400.0};
  return 1e6 * kSeconds.at(static_cast<size_t>(unit));
}

/// Reads stamps that share one order of day, month and year, whatever follows the date.
class StampReader {
 public:
  explicit StampReader(std::vector<std::string> patterns) : patterns_(std::move(patterns)) {
    stream_.imbue(std::locale::classic());
  }

  std::optional<Stamp> read(std::string_view cell) {
    for (size_t tries = 0; tries < patterns_.size();
         ++tries, last_ = (last_ + 1) % patterns_.size()) {
      if (const auto stamp = read(cell, patterns_[last_])) return stamp;
    }
    return std::nullopt;
  }

 private:
  std::optional<Stamp> read(std::string_view cell, const std::string& pattern) {
    if (pattern == "unix") return read_unix(cell);
    stream_.clear();
    stream_.str(std::string(cell));
    date::local_time<microseconds> local;
    auto offset = minutes::min();
    date::from_stream(stream_, pattern.c_str(), local, static_cast<std::string*>(nullptr), &offset);
    if (stream_.fail() || stream_.peek() != std::char_traits<char>::eof()) return std::nullopt;
    // Otherwise 03/04/23 would be read as a day in the year 3.
    if (local < date::local_days(date::year(1000) / 1 / 1)) return std::nullopt;
    if (pattern.ends_with('Z') || pattern.ends_with("UTC")) offset = minutes(0);
    return Stamp{std::chrono::local_time<microseconds>(local.time_since_epoch()),
                 offset == minutes::min() ? std::nullopt : std::optional(offset)};
  }

  static std::optional<Stamp> read_unix(std::string_view cell) {
    double seconds = 0;
    const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), seconds);
    if (error != std::errc{} || end != cell.data() + cell.size() || !(std::abs(seconds) < 1e11))
      return std::nullopt;
    return Stamp{std::chrono::local_time<microseconds>(microseconds(std::llround(seconds * 1e6))),
                 minutes(0)};
  }

  std::vector<std::string> patterns_;
  size_t last_ = 0;
  std::istringstream stream_;
};

std::vector<std::vector<std::string>> common_spellings() {
  std::vector<std::vector<std::string>> spellings;
  for (const std::string day :
       {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y",
        "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"}) {
    auto& patterns = spellings.emplace_back(1, day);
    for (const auto* gap : {" ", "T", ", "}) {
      for (const auto* time : {"%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p"}) {
        for (const auto* zone : {"", "Z", " UTC", " %Ez", " %z"})
          patterns.push_back(fmt::format("{}{}{}{}", day, gap, time, zone));
      }
    }
  }
  return spellings;
}

}  // namespace

std::vector<Stamp> parse_stamps(std::span<const std::string_view> cells, const std::string& format,
                                const std::function<Place(size_t row)>& place) {
  std::vector<Stamp> best;
  for (auto& patterns :
       format.empty() ? common_spellings() : std::vector<std::vector<std::string>>{{format}}) {
    StampReader reader(std::move(patterns));
    std::vector<Stamp> stamps;
    for (const auto cell : cells) {
      const auto stamp = reader.read(cell);
      if (!stamp) break;
      stamps.push_back(*stamp);
    }
    if (stamps.size() == cells.size() && best.size() == cells.size() && stamps != best) {
      const size_t row = std::ranges::mismatch(stamps, best).in1 - stamps.begin();
      place(row).fail(
          "'{}' may have the day or the month first; set time_format, such as \"%d/%m/%Y %H:%M\"",
          cells[row]);
    }
    if (stamps.size() > best.size()) best = std::move(stamps);
  }
  if (best.size() < cells.size()) {
    place(best.size())
        .fail("'{}' is not a valid time{}", excerpt(cells[best.size()]),
              !format.empty()
                  ? " in the format " + format
                  : (best.empty() ? "; write it as 2024-12-31 23:59:00, or set time_format"
                                  : " like those above it"));
  }
  for (size_t row = 1; row < best.size(); ++row) {
    if (best[row].offset.has_value() != best[0].offset.has_value())
      place(row).fail("some times name an offset from UTC, and others do not");
  }
  return best;
}

double Clock::time(const Stamp& stamp) const {
  const auto own_offset = origin.offset.value_or(minutes(0));
  const auto elapsed =
      stamp.local - origin.local - (stamp.offset.value_or(own_offset) - own_offset);
  return static_cast<double>(elapsed.count()) / microseconds_in(unit);
}

std::string Clock::text(double time) const {
  const date::sys_time<microseconds> local(
      origin.local.time_since_epoch() + microseconds(std::llround(time * microseconds_in(unit))));
  const auto whole = std::chrono::floor<std::chrono::seconds>(local);
  auto written = whole == local ? date::format("%F %T", whole) : date::format("%F %T", local);
  if (!origin.offset) return written;
  const auto offset = origin.offset->count();
  return fmt::format("{}{}{:02}:{:02}", written, offset < 0 ? '-' : '+', std::abs(offset) / 60,
                     std::abs(offset) % 60);
}

}  // namespace odeon
