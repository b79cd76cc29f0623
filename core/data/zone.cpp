#include "odeon/core/data/zone.h"

#include <algorithm>
#include <regex>

#include "odeon/core/data/date_library.h"

namespace odeon {
namespace {

using namespace std::chrono_literals;

// The date library ignores the rule that ends a "slim" zone file, as conda's are, and would stop
// changing the clocks decades ago. It serves only compilers without zones of their own.
#if __cpp_lib_chrono >= 201907L
using std::chrono::locate_zone;
#else
using date::locate_zone;
#endif

/// Clocks change in the small hours of a Sunday in spring or autumn.
bool may_be_changing(WallTime wall) {
  const date::sys_days day(std::chrono::floor<date::days>(wall).time_since_epoch());
  const unsigned month{date::year_month_day(day).month()};
  return date::weekday(day) == date::Sunday &&
         wall.time_since_epoch() - day.time_since_epoch() <= 4h &&
         (month == 3 || month == 4 || (month >= 9 && month <= 11));
}

}  // namespace

Zone::Zone(const std::string& name, const Place& place) {
  if (std::smatch parts;
      name.size() < 10 &&
      std::regex_match(name, parts, std::regex(R"((?:UTC)?([+-])([01]?\d)(?::?([0-5]\d))?)"))) {
    const std::chrono::minutes size(60 * std::stoi(parts[2]) + std::stoi("0" + parts[3].str()));
    *this = Zone(parts[1] == "-" ? -size : size);
    return;
  }
  try {
    const auto* zone = locate_zone(name);
    for (date::sys_seconds time{}; time < date::sys_days(date::year(2038) / 1 / 1);) {
      const auto info = zone->get_info(time);
      periods_.push_back(
          {periods_.empty() ? std::chrono::microseconds::min() : time.time_since_epoch(),
           std::chrono::floor<std::chrono::minutes>(info.offset)});
      time = info.end;
    }
  } catch (const std::runtime_error& error) {
    place.fail("{}; write a time zone as Europe/Madrid, UTC or +08:00", excerpt(error.what()));
  }
}

Stamp Zone::at(std::chrono::microseconds since_epoch) const {
  const auto offset =
      std::prev(std::ranges::upper_bound(periods_, since_epoch, {}, &Period::start))->offset;
  return {WallTime(since_epoch + offset), offset};
}

std::pair<Stamp, Stamp> Zone::moments_of(WallTime wall) const {
  const auto by_offset_of = [&](std::chrono::hours shift) {
    return at(Stamp{wall, at(wall.time_since_epoch() + shift).offset}.since_epoch());
  };
  const auto earlier = by_offset_of(-24h);
  const auto later = by_offset_of(24h);
  return {earlier.local == wall || later.local != wall ? earlier : later,
          later.local == wall ? later : earlier};
}

void localise(std::span<Stamp> stamps, std::span<const size_t> rows, const Zone& zone,
              const PlaceOfRow& place) {
  const bool newest_first = stamps[rows.front()].local > stamps[rows.back()].local;
  auto latest = std::chrono::microseconds::min();
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto row = rows[newest_first ? rows.size() - 1 - i : i];
    const auto [first, last] = zone.moments_of(stamps[row].local);
    if (first.local != stamps[row].local)
      place(row).fail(
          "the clocks of its time zone skip {}; if the file's times are in UTC or another zone, "
          "set data.zone",
          text_of(stamps[row]));
    stamps[row] = first.since_epoch() > latest ? first : last;
    latest = stamps[row].since_epoch();
  }
}

void refuse_clock_change(std::span<const Stamp> stamps, std::span<const size_t> rows,
                         const PlaceOfRow& place) {
  const bool newest_first = stamps[rows.front()].local > stamps[rows.back()].local;
  const auto row = [&](size_t i) { return rows[newest_first ? rows.size() - 1 - i : i]; };
  for (size_t i = 2; i < rows.size(); ++i) {
    const auto before = stamps[row(i - 1)].local;
    const auto usual = before - stamps[row(i - 2)].local;
    const auto jump = stamps[row(i)].local - before - usual;
    // A jump of an hour, give or take a row's spacing, that begins at a full hour.
    const bool changes = usual > 0s && usual <= 1h &&
                         std::chrono::abs(std::chrono::abs(jump) - 1h) <= usual / 2 &&
                         std::chrono::floor<std::chrono::hours>(before + 3 * usual / 2) > before &&
                         may_be_changing(before + usual);
    if (!changes) continue;
    place(row(i)).fail(
        "an hour is {} before {}, as at a clock change; set time.zone to a zone such as "
        "Europe/Madrid, or to UTC if these clocks never change",
        jump > 0s ? "skipped" : "repeated", text_of(stamps[row(i)]));
  }
}

}  // namespace odeon
