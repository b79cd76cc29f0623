#include "odeon/core/data/stamps.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>
#include <unordered_map>

#include "odeon/core/data/csv_rows.h"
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
  stream.str(with_plain_blanks(text));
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

bool names_half_of_day(std::string_view cell) {
  const auto text = lower_case(cell);
  return text.ends_with("am") || text.ends_with("pm");
}

/// The end of a time_format for this stamp, after its day.
std::string_view time_pattern_of(std::string_view cell) {
  const auto colons = std::ranges::count(cell, ':');
  if (colons == 0) return "";
  if (names_half_of_day(cell)) return colons == 1 ? " %I:%M %p" : " %I:%M:%S %p";
  return colons == 1 ? " %H:%M" : " %H:%M:%S";
}

/// Ends the message about the first cell that could not be read.
std::string stamp_advice(std::string_view cell, const std::string& format, bool is_first) {
  if (cell.starts_with('#'))
    return "; a spreadsheet wrote its error here, so restore the time or remove the row";
  if (cell.find_first_of(kDigits) == std::string_view::npos)
    return "; if this line holds units, totals or a remark, put # before it";
  if (!format.empty()) {
    const bool lacks_half = names_half_of_day(cell) && !has_directive(format, "pr");
    return fmt::format(" in the format {}{}", format,
                       lacks_half ? "; write %I for its hour, and %p for AM or PM" : "");
  }
  if (!is_first) return " like those above it";
  return "; write it as 2024-12-31 23:59:00, or set time_format, such as \"%d.%m.%y %H:%M\"";
}

std::vector<Stamp> in_common_spelling(std::span<const std::string_view> cells,
                                      const PlaceOfRow& place) {
  std::vector<Stamp> best;
  std::string best_pattern;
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
          R"('{0}' may have the day or the month first; set time_format to "{1}{3}" or "{2}{3}")",
          cells[row], best_pattern, pattern, time_pattern_of(cells[row]));
    }
    if (stamps.size() <= best.size()) continue;
    best = std::move(stamps);
    best_pattern = pattern;
  }
  return best;
}

}  // namespace

std::vector<Stamp> parse_stamps(std::span<const std::string_view> cells, const std::string& format,
                                const PlaceOfRow& place) {
  const auto pattern = spelled_out(format);
  auto stamps = format.empty()
                    ? in_common_spelling(cells, place)
                    : leading_stamps(cells, [&](std::string_view cell) {
                        return format == "unix" ? read_unix(cell) : read_pattern(cell, pattern);
                      });
  if (stamps.size() < cells.size()) {
    const auto cell = cells[stamps.size()];
    place(stamps.size()).require(!cell.empty(), "the time is missing");
    place(stamps.size())
        .fail("'{}' is not a valid time{}", excerpt(cell),
              stamp_advice(cell, format, stamps.empty()));
  }
  for (size_t row = 1; row < stamps.size(); ++row) {
    if (stamps[row].offset.has_value() != stamps[0].offset.has_value())
      place(row).fail("some times name an offset from UTC, and others do not");
  }
  return stamps;
}

bool has_directive(std::string_view format, std::string_view letters) {
  for (auto at = format.find('%'); at != std::string_view::npos; at = format.find('%', at + 1)) {
    at = format.find_first_not_of("EO0123456789", at + 1);
    if (at == std::string_view::npos) return false;
    if (letters.contains(format[at])) return true;
  }
  return false;
}

std::string spelled_out(std::string format) {
  using Spellings = std::pair<std::string_view, std::string_view>;
  for (const auto& [given, full] :
       {Spellings{"%T", "%H:%M:%S"}, Spellings{"%R", "%H:%M"}, Spellings{"%S.%f", "%S"}}) {
    if (const auto at = format.find(given); at != std::string::npos)
      format.replace(at, given.size(), full);
  }
  return format;
}

void validate_time_format(const std::string& format, const Place& place) {
  if (format.empty() || format == "unix") return;
  place.require(
      format.contains('%'),
      "time_format must be unix or a strptime pattern, such as \"%d/%m/%Y %H:%M\", got '{}'",
      excerpt(format));
  const bool has_half = has_directive(format, "p");
  place.require(!has_half || !has_directive(format, "HTR"),
                "time_format has %p for AM or PM, but %H counts 24 hours; write %I for the hour");
  place.require(has_half || !has_directive(format, "I"),
                "time_format has %I, which counts 12 hours; add %p for AM or PM, or write %H");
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
