#include "odeon/core/data/calendar.h"

#include <numbers>

namespace odeon {
namespace {

/// Hours on the local clock since the origin's year began, minus those that have passed since the
/// origin.
Binding hours_ahead(const Clock& clock, WallTime new_year) {
  const auto ahead = [&](const Stamp& shown) {
    const auto passed = shown.since_epoch() - clock.origin.since_epoch();
    return Numbers{
        std::chrono::duration<double, std::chrono::hours::period>(shown.local - new_year - passed)
            .count()};
  };
  if (!clock.zone || clock.zone->periods().size() == 1) return Constant{ahead(clock.stamp(0))};
  Steps steps{{-1e15}, {ahead(clock.zone->at({}))}};
  for (const auto& period : std::span(clock.zone->periods()).subspan(1)) {
    steps.times.push_back(clock.time(period.start));
    steps.values.push_back(ahead(clock.zone->at(period.start)));
  }
  return steps;
}

}  // namespace

Bindings calendar_bindings(const Clock& clock) {
  const std::chrono::year_month_day day(
      std::chrono::floor<std::chrono::days>(clock.stamp(0).local));
  const std::chrono::local_days new_year(day.year() / 1 / 1);
  constexpr double kQuarter = std::numbers::pi / 2;
  return {{"calendar_ahead", hours_ahead(clock, new_year)},
          {"calendar_weekday", std::chrono::weekday(new_year).iso_encoding() - 1.0},
          {"calendar_hours",
           Formula(fmt::format("t / {} + calendar_ahead", clock.units_per_day() / 24))},
          {"calendar_multiples", Constant{{1, 1, 2, 2, 3, 3}}},
          {"calendar_daily_phases", Constant{{0, kQuarter, 0, kQuarter, 0, kQuarter}}},
          {"calendar_yearly_phases", Constant{{0, kQuarter}}},
          {"time_of_day", Formula("calendar_hours % 24")},
          {"weekday", Formula("(floor(calendar_hours / 24) + calendar_weekday) % 7")},
          {"weekend", Formula("weekday >= 5")},
          {"daily",
           Formula("sin(pi / 12 * calendar_hours * calendar_multiples + calendar_daily_phases)")},
          {"yearly", Formula("sin(pi / 12 / 365.2425 * calendar_hours + calendar_yearly_phases)")}};
}

}  // namespace odeon
