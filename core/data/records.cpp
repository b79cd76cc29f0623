#include "odeon/core/data/records.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace odeon {
namespace {

/// A spreadsheet's number for a day in 1982.
constexpr double kEarliestSerialDate = 30'000;

std::vector<Stamp> stamps_in(const CsvFile& file, const std::string& column,
                             const std::string& format) {
  return parse_stamps(file.cells(column), format, [&](size_t row) { return file.place(row); });
}

std::vector<double> times_on(const Clock& clock, const std::vector<Stamp>& stamps) {
  std::vector<double> times;
  std::ranges::transform(stamps, std::back_inserter(times),
                         [&](const Stamp& stamp) { return clock.time(stamp); });
  return times;
}

std::vector<double> numeric_times(const CsvFile& file, const std::string& column,
                                  DecimalMark mark) {
  auto times = file.numbers(column, mark);
  const auto missing = std::ranges::find_if(times, [](double time) { return std::isnan(time); });
  if (missing != times.end())
    file.place(missing - times.begin()).fail("the time in the column '{}' is missing", column);
  return times;
}

Clock choose_clock(const std::vector<Stamp>& stamps, const TimeOptions& time, const Place& file) {
  file.require(time.unit != TimeUnit::Unset,
               "has dates, so time.unit must say what t counts: seconds, minutes, hours or days");
  const auto first = std::ranges::min(stamps, {}, &Stamp::local);
  auto origin = time.origin.value_or(Stamp{std::chrono::floor<std::chrono::days>(first.local)});
  if (!origin.offset) origin.offset = first.offset;
  return {origin, time.unit};
}

/// The rows of each node, which are named in the order that they first appear.
std::vector<std::vector<size_t>> rows_by_node(const CsvFile& file, const std::string& column,
                                              std::vector<Node>& nodes) {
  std::vector<std::vector<size_t>> rows;
  std::map<std::string_view, size_t> positions;
  std::map<std::string, std::string_view> spellings;
  for (size_t row = 0; row < file.rows(); ++row) {
    const auto name = column.empty() ? "0" : file.cells(column)[row];
    const auto [position, added] = positions.try_emplace(name, nodes.size());
    if (added) {
      file.place(row).require(!name.empty(), "the node's name in the column '{}' is missing",
                              column);
      const auto other = spellings.try_emplace(lower_case(name), name).first->second;
      file.place(row).require(other == name, "the nodes '{}' and '{}' differ only in letter case",
                              other, name);
      nodes.push_back({csv_text(name)});
      rows.emplace_back();
    }
    rows[position->second].push_back(row);
  }
  for (size_t node = 0; node < rows.size(); ++node) {
    // A misspelt name would otherwise pass for one more node.
    if (rows[node].size() == 1 && file.rows() >= 4 * rows.size()) {
      warn(fmt::format("{}: the node '{}' has no other row; is its name misspelt?",
                       file.place(rows[node][0]).text, nodes[node].name));
    }
  }
  return rows;
}

std::vector<double> read_times(const CsvFile& file, const DataOptions& data,
                               const TimeOptions& time,
                               const std::vector<std::vector<size_t>>& rows,
                               std::optional<Clock>& clock) {
  std::vector<double> times(file.rows());
  if (data.spacing) {
    for (const auto& own : rows) {
      for (size_t i = 0; i < own.size(); ++i)
        times[own[i]] = static_cast<double>(i) * *data.spacing;
    }
  } else if (data.time_format.empty() && file.is_numeric(data.time)) {
    times = numeric_times(file, data.time, data.decimal);
    file.place(0).require(
        time.unit == TimeUnit::Unset || times[0] < kEarliestSerialDate,
        "the time {} is a number, which time.unit does not convert. For Unix times, set "
        "data.time_format: unix; save a spreadsheet's dates as dates; otherwise remove time.unit",
        times[0]);
  } else {
    const auto stamps = stamps_in(file, data.time, data.time_format);
    times = times_on(clock.emplace(choose_clock(stamps, time, file.place())), stamps);
  }
  return times;
}

}  // namespace

double Records::time(const Instant& instant) const {
  if (!instant.stamp) return instant.number;
  if (!clock) instant.place.fail("a date needs a data file with dates");
  return clock->time(*instant.stamp);
}

std::string Records::text(double time) const {
  return clock ? clock->text(time) : fmt::format("t = {:g}", time);
}

Records read_records(const DataOptions& data, const TimeOptions& time,
                     const std::vector<std::string>& input_columns,
                     const std::vector<std::string>& observed_columns) {
  auto measured = input_columns;
  measured.insert(measured.end(), observed_columns.begin(), observed_columns.end());
  data.place.require(!measured.empty(),
                     "nothing reads data.file: add data.observe, or a 'column' binding");
  auto columns = measured;
  for (const auto& name : {data.time, data.node}) {
    if (!name.empty()) columns.push_back(name);
  }
  const CsvFile file(data.file, columns);
  Records records{.rows = file.rows()};
  auto rows = rows_by_node(file, data.node, records.nodes);
  const auto times = read_times(file, data, time, rows, records.clock);
  for (auto& own : rows) std::ranges::stable_sort(own, {}, [&](size_t row) { return times[row]; });

  for (const auto& column : measured) {
    if (records.nodes[0].columns.contains(column)) continue;
    const bool may_repeat = !records.clock && std::ranges::count(input_columns, column) == 0;
    const auto values = file.numbers(column, data.decimal);
    const auto missing = std::ranges::count_if(values, [](double x) { return std::isnan(x); });
    file.place().require(missing < std::ssize(values), "the column '{}' has no numbers", column);
    if (missing > 0)
      records.notes.push_back(
          fmt::format("{} cell(s) of the column '{}' hold no value", missing, column));
    for (size_t node = 0; node < rows.size(); ++node) {
      auto& series = records.nodes[node].columns[column];
      for (const auto row : rows[node]) {
        const bool repeats = !series.times.empty() && series.times.back() == times[row];
        if (std::isnan(values[row]) || (repeats && series.values.back() == values[row])) continue;
        if (repeats && !may_repeat) {
          file.place(row).fail(
              "'{}' has a second, different value at {}. For several nodes, set data.node; after a "
              "clock change, "
              "give times in UTC or with their offset",
              column, records.text(times[row]));
        }
        series.times.push_back(times[row]);
        series.values.push_back(values[row]);
      }
    }
  }
  return records;
}

std::map<double, Role> read_split(const SplitOptions& split, const Records& records) {
  const CsvFile file(split.file, {split.time, split.column});
  const auto starts = records.clock
                          ? times_on(*records.clock, stamps_in(file, split.time, split.time_format))
                          : numeric_times(file, split.time, DecimalMark::Auto);
  const auto& names = kRoleNames;
  std::map<double, Role> roles;
  for (size_t row = 0; const auto cell : file.cells(split.column)) {
    const auto found = std::ranges::find(names, lower_case(cell));
    if (found == names.end())
      file.place(row).fail("'{}' is no role; {}", excerpt(cell), suggest(cell, names));
    const auto role = static_cast<Role>(found - names.begin());
    file.place(row).require(roles.try_emplace(starts[row], role).first->second == role,
                            "this episode already has another role");
    ++row;
  }
  return roles;
}

}  // namespace odeon
