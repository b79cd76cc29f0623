#include "odeon/core/data/stamps.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>
#include <unordered_map>

#include "odeon/core/data/date_library.h"

namespace odeon {
namespace {

using std::chrono::microseconds;
using std::chrono::minutes;

constexpr std::string_view kDigits = "0123456789";

std::optional<Stamp> read_pattern(std::string_view text, const std::string& pattern) {
  thread_local auto stream = [] {
    std::istringstream made;
    made.imbue(std::locale::classic());
    return made;
  }();
  stream.clear();
  stream.str(std::string(text));
  date::local_time<microseconds> local;
  auto offset = minutes::min();
  date::from_stream(stream, pattern.c_str(), local, static_cast<std::string*>(nullptr), &offset);
  if (stream.fail() || stream.peek() != std::char_traits<char>::eof()) return std::nullopt;
  // Otherwise 03/04/23 would be read as a day in the year 3.
  if (local < date::local_days(date::year(1000) / 1 / 1)) return std::nullopt;
  if (pattern.ends_with('Z') || pattern.ends_with("UTC")) offset = minutes(0);
  return Stamp{WallTime(local.time_since_epoch()),
               offset == minutes::min() ? std::nullopt : std::optional(offset)};
}

std::optional<Stamp> read_unix(std::string_view cell) {
  double seconds = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), seconds);
  if (error != std::errc{} || end != cell.data() + cell.size() || !(std::abs(seconds) < 1e11))
    return std::nullopt;
  return Stamp{WallTime(microseconds(std::llround(seconds * 1e6))), minutes(0)};
}

/// A stamp's day, and its time of day, which may be empty.
std::pair<std::string_view, std::string_view> split_stamp(std::string_view cell) {
  const auto colon = cell.find(':');
  if (colon == std::string_view::npos) return {cell, {}};
  const auto time = cell.find_last_not_of(kDigits, colon - 1) + 1;
  return {cell.substr(0, cell.substr(0, time).find_last_not_of(" T,") + 1), cell.substr(time)};
}

/// Reads times of day as stamps on the first day of 1970. The library takes microseconds for each,
/// so each spelling of a whole second is read once.
class TimeOfDayReader {
 public:
  std::optional<Stamp> read(std::string_view text) {
    double fraction = 0;
    whole_ = text;
    if (const auto point = text.find('.');
        point != std::string_view::npos && text.rfind(':', point) > text.find(':')) {
      const auto* end = std::from_chars(text.data() + point, text.data() + text.size(), fraction,
                                        std::chars_format::fixed)
                            .ptr;
      whole_.erase(point, end - text.data() - point);
    }
    const auto [known, is_new] = known_.try_emplace(whole_);
    if (is_new) known->second = parse(whole_);
    auto stamp = known->second;
    if (stamp) stamp->local += microseconds(std::llround(fraction * 1e6));
    return stamp;
  }

 private:
  static std::optional<Stamp> parse(const std::string& text) {
    if (text.empty()) return Stamp{};
    const auto dated =
        text.starts_with("24:00") ? "1970-01-02 00" + text.substr(2) : "1970-01-01 " + text;
    for (const auto* time : {"%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p"}) {
      for (const auto* zone : {"", "Z", " UTC", " %Ez", " %z"}) {
        if (const auto stamp = read_pattern(dated, fmt::format("%F {}{}", time, zone)))
          return stamp;
      }
    }
    return std::nullopt;
  }

  std::string whole_;
  std::unordered_map<std::string, std::optional<Stamp>> known_;
};

using StampParser = std::function<std::optional<Stamp>(std::string_view)>;

/// The stamps up to the first cell that `parse` cannot read.
std::vector<Stamp> leading_stamps(std::span<const std::string_view> cells,
                                  const StampParser& parse) {
  std::vector<Stamp> stamps;
  for (size_t row = 0; row < cells.size(); ++row) {
    const auto stamp = row > 0 && cells[row] == cells[row - 1] ? stamps.back() : parse(cells[row]);
    if (!stamp) break;
    if (row == 0) stamps.reserve(cells.size());
    stamps.push_back(*stamp);
  }
  return stamps;
}

std::vector<Stamp> in_common_spelling(std::span<const std::string_view> cells,
                                      const PlaceOfRow& place) {
  std::vector<Stamp> best;
  TimeOfDayReader times;
  for (const std::string pattern :
       {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y",
        "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"}) {
    std::unordered_map<std::string_view, std::optional<Stamp>> days;
    auto stamps = leading_stamps(cells, [&](std::string_view cell) -> std::optional<Stamp> {
      const auto [day_text, time_text] = split_stamp(cell);
      const auto [known, is_new] = days.try_emplace(day_text);
      if (is_new) known->second = read_pattern(day_text, pattern);
      const auto day = known->second;
      const auto time = times.read(time_text);
      if (!day || !time) return std::nullopt;
      return Stamp{day->local + time->local.time_since_epoch(), time->offset};
    });
    if (stamps.size() == cells.size() && best.size() == cells.size() && stamps != best) {
      const size_t row = std::ranges::mismatch(stamps, best).in1 - stamps.begin();
      place(row).fail(
          "'{}' may have the day or the month first; set time_format, such as \"%d/%m/%Y %H:%M\"",
          cells[row]);
    }
    if (stamps.size() > best.size()) best = std::move(stamps);
  }
  return best;
}

}  // namespace

std::vector<Stamp> parse_stamps(std::span<const std::string_view> cells, const std::string& format,
                                const PlaceOfRow& place) {
  auto stamps = format.empty()
                    ? in_common_spelling(cells, place)
                    : leading_stamps(cells, [&](std::string_view cell) {
                        return format == "unix" ? read_unix(cell) : read_pattern(cell, format);
                      });
  if (stamps.size() < cells.size()) {
    place(stamps.size())
        .fail("'{}' is not a valid time{}", excerpt(cells[stamps.size()]),
              !format.empty()
                  ? " in the format " + format
                  : (stamps.empty() ? "; write it as 2024-12-31 23:59:00, or set time_format"
                                    : " like those above it"));
  }
  for (size_t row = 1; row < stamps.size(); ++row) {
    if (stamps[row].offset.has_value() != stamps[0].offset.has_value())
      place(row).fail("some times name an offset from UTC, and others do not");
  }
  return stamps;
}

std::string text_of(const Stamp& stamp) {
  const date::sys_time<microseconds> local(stamp.local.time_since_epoch());
  const auto day = std::chrono::floor<date::days>(local);
  const date::year_month_day calendar(day);
  const date::hh_mm_ss time(local - day);
  auto text = fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}", int{calendar.year()},
                          unsigned{calendar.month()}, unsigned{calendar.day()},
                          time.hours().count(), time.minutes().count(), time.seconds().count());
  if (time.subseconds().count() != 0) text += fmt::format(".{:06}", time.subseconds().count());
  if (!stamp.offset) return text;
  const auto offset = stamp.offset->count();
  return fmt::format("{}{}{:02}:{:02}", text, offset < 0 ? '-' : '+', std::abs(offset) / 60,
                     std::abs(offset) % 60);
}

}  // namespace odeon
