#include "odeon/core/data/records.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "odeon/core/data/column_groups.h"
#include "odeon/core/data/derived.h"
#include "odeon/core/data/table_reader.h"
#include "odeon/core/data/time_column.h"

namespace odeon {
namespace {

std::vector<double> episode_starts(const TimeColumn& column, const Records& records) {
  if (!records.clock) {
    return column.kind() == TimeKind::Elapsed ? column.elapsed(records.unit)
                                              : column.numbers(DecimalMark::Auto);
  }
  std::vector<double> times;
  for (const auto& stamp : column.dates()) times.push_back(records.clock->time(stamp));
  return times;
}

bool has_values(const std::string& column, const std::vector<Node>& nodes) {
  return std::ranges::any_of(
      nodes, [&](const Node& node) { return !node.columns.at(column).values.empty(); });
}

/// Its size and range, in which a wrong unit shows.
std::string describe_group(const ColumnGroup& group, const std::vector<std::string>& columns,
                           const std::vector<Node>& nodes) {
  size_t count = 0;
  double low = INFINITY;
  double high = -INFINITY;
  for (const auto& node : nodes) {
    for (const auto column : group.columns) {
      for (const double value : node.columns.at(columns[column]).values) {
        ++count;
        low = std::min(low, value);
        high = std::max(high, value);
      }
    }
  }
  return fmt::format("'{}': {} values from {:.4g} to {:.4g}{}", group.name, count, low, high,
                     group.is_long() ? fmt::format(", in {} columns", group.columns.size()) : "");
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
  std::map<std::string, WantedColumn> used;
  for (const auto& column : observed_columns)
    used[column] = {.is_optional = data.may_lack_observations};
  for (const auto& column : input_columns) used[column] = {.is_input = true};
  data.place.require(!used.empty(),
                     "nothing reads data.file: add data.observe, or a 'column' binding");

  auto wanted = used;
  std::vector<const DerivedColumn*> needed;
  for (const auto& derived : data.columns | std::views::reverse) {
    const auto entry = wanted.extract(derived.name);
    if (entry.empty()) continue;
    needed.push_back(&derived);
    for (const auto& source : sources_of(derived)) {
      auto& own = wanted.try_emplace(source, entry.mapped()).first->second;
      own = {own.is_input || entry.mapped().is_input || derived.counter,
             own.is_optional && entry.mapped().is_optional};
    }
  }
  auto records = read_tables(data, time, wanted);
  for (const auto* derived : needed | std::views::reverse)
    derive_column(*derived, data.episodes, records);

  std::vector<std::string> present;
  for (const auto& [column, use] : std::map(used)) {
    if (has_values(column, records.nodes)) {
      present.push_back(column);
    } else {
      data.source().require(use.is_optional, "the column '{}' has no numbers", column);
      used.erase(column);
    }
  }
  std::vector<std::string> summaries;
  for (const auto& group : group_columns(present))
    summaries.push_back(describe_group(group, present, records.nodes));
  records.notes.insert(records.notes.begin(), summaries.begin(), summaries.end());
  for (auto& node : records.nodes)
    std::erase_if(node.columns, [&](const auto& entry) { return !used.contains(entry.first); });
  return records;
}

std::map<double, Role> read_split(const SplitOptions& split, const Records& records) {
  const CsvFile file(split.file, {split.time, split.column}, {}, records.encoding, true);
  const auto starts = episode_starts(TimeColumn(file, split.time, split.time_format), records);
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
