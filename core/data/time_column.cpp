#include "odeon/core/data/time_column.h"

#include <algorithm>
#include <cmath>

#include "odeon/core/data/csv_rows.h"
#include "odeon/core/data/elapsed.h"

namespace odeon {

TimeColumn::TimeColumn(const CsvFile& file, std::string column, std::string format,
                       const std::string& time_of_day)
    : file_(file), column_(std::move(column)), format_(std::move(format)) {
  if (time_of_day.empty()) return;
  const auto& days = file.cells(column_);
  const auto& hours = file.cells(time_of_day);
  file.place(0).require(!format_.empty() || !is_elapsed(days[0], ""),
                        "'{}' is no date; data.time names the date's column first, as in [{}, {}]",
                        excerpt(days[0]), time_of_day, column_);
  file.place(0).require(format_.empty() || !is_elapsed("", format_),
                        "data.time_format must describe the date and the time, joined by a blank, "
                        "as in \"%d/%m/%Y %H:%M\", but it is \"{}\"",
                        format_);
  joined_.reserve(file.rows());
  for (size_t row = 0; row < file.rows(); ++row) {
    if (days[row].empty() || hours[row].empty())
      file.place(row).fail("the time in the column '{}' is missing",
                           days[row].empty() ? column_ : time_of_day);
    joined_cells_.emplace_back(joined_.emplace_back(fmt::format("{} {}", days[row], hours[row])));
  }
}

TimeKind TimeColumn::kind() const {
  if (!joined_.empty()) return TimeKind::Date;
  if (format_.empty() && file_.is_numeric(column_)) return TimeKind::Number;
  // The first cell may be damaged, and the message about it must be of the right kind.
  const bool lacks_dates =
      is_elapsed(cells().front(), format_) ||
      (!starts_with_number(cells().front()) && is_elapsed(cells().back(), format_));
  return lacks_dates ? TimeKind::Elapsed : TimeKind::Date;
}

std::span<const std::string_view> TimeColumn::cells() const {
  return joined_.empty() ? file_.cells(column_) : joined_cells_;
}

PlaceOfRow TimeColumn::places() const {
  return [this](size_t row) { return file_.place(row); };
}

std::vector<double> TimeColumn::numbers(DecimalMark mark) const {
  auto times = file_.numbers(column_, mark);
  const auto missing = std::ranges::find_if(times, [](double time) { return std::isnan(time); });
  if (missing != times.end())
    file_.place(missing - times.begin()).fail("the time in the column '{}' is missing", column_);
  return times;
}

std::vector<double> TimeColumn::elapsed(TimeUnit unit) const {
  auto times = parse_elapsed(cells(), format_, places());
  file_.place().require(unit != TimeUnit::Unset,
                        "has times such as {}, so time.unit must say what t counts: seconds, "
                        "minutes, hours or days",
                        cells()[0]);
  for (auto& time : times) time /= seconds_in(unit);
  return times;
}

std::vector<Stamp> TimeColumn::dates() const { return parse_stamps(cells(), format_, places()); }

}  // namespace odeon
