#include "odeon/core/data/samples.h"

#include <algorithm>
#include <cmath>

#include "odeon/core/data/shared_stamps.h"

namespace odeon {
namespace {

void append_sample(const Series& from, size_t sample, Series& to) {
  if (from.is_before_blank(sample)) {
    to.precedes_blank.resize(to.times.size());
    to.precedes_blank.push_back(true);
  }
  to.times.push_back(from.times[sample]);
  to.values.push_back(from.values[sample]);
}

/// At a time that both have, the samples of the one that began earlier come first.
void merge_samples(const Series& added, Series& series) {
  if (added.times.empty()) return;
  if (series.times.empty() || series.times.back() <= added.times.front()) {
    for (size_t i = 0; i < added.times.size(); ++i) append_sample(added, i, series);
    return;
  }
  const bool added_leads = added.times.front() < series.times.front();
  const auto& first = added_leads ? added : series;
  const auto& second = added_leads ? series : added;
  Series merged;
  for (size_t a = 0, b = 0; a < first.times.size() || b < second.times.size();) {
    if (b == second.times.size() || (a < first.times.size() && first.times[a] <= second.times[b])) {
      append_sample(first, a++, merged);
    } else {
      append_sample(second, b++, merged);
    }
  }
  merged.blank_times = std::move(series.blank_times);
  series = std::move(merged);
}

/// The cells that have a value, and their rows.
struct FileSamples {
  Series samples;
  std::vector<size_t> rows;
};

FileSamples read_samples(const FileColumn& column, std::span<const size_t> rows) {
  const auto& cells = column.file.cells(column.header);
  FileSamples read;
  auto& samples = read.samples;
  for (const auto row : rows) {
    const double value = column.file.number(column.header, cells[row], row, column.mark);
    const double time = column.times[row];
    if (std::isnan(value)) {
      samples.blank_times.push_back(time);
      if (samples.times.empty() || samples.times.back() != time) continue;
      samples.precedes_blank.resize(samples.times.size());
      samples.precedes_blank.back() = true;
      continue;
    }
    samples.times.push_back(time);
    samples.values.push_back(value);
    read.rows.push_back(row);
  }
  return read;
}

/// In a file that has the newest row first, the rows of one time run backwards too.
std::vector<size_t> in_logged_order(const FileColumn& column) {
  std::vector<size_t> rows(column.rows.begin(), column.rows.end());
  const auto later_first = [&](size_t a, size_t b) {
    return std::pair(column.times[a], b) < std::pair(column.times[b], a);
  };
  if (!rows.empty() && rows.front() > rows.back()) std::ranges::sort(rows, later_first);
  return rows;
}

/// The values that a series has at exactly this time.
std::span<const double> values_at(const Series& series, double time) {
  if (series.times.empty() || time > series.times.back()) return {};
  const auto same = std::ranges::equal_range(series.times, time);
  return std::span(series.values).subspan(same.begin() - series.times.begin(), same.size());
}

/// Whether one series ends at this time, and the other begins.
bool meet_at(const Series& a, const Series& b, double time) {
  return (a.times.back() == time && b.times.front() == time) ||
         (b.times.back() == time && a.times.front() == time);
}

}  // namespace

size_t add_samples(const FileColumn& column, Series& series) {
  const auto [own, rows] = read_samples(column, in_logged_order(column));
  const bool has_replicates = !column.is_dated && !column.is_input;
  // Where rows at one time differ, those that are equal count too: they may have to be spread out.
  const bool keeps_repeats = !has_replicates && check_shared_stamps(column, own, rows);
  Series added;
  for (size_t i = 0; i < rows.size(); ++i) {
    const double time = own.times[i];
    const bool repeats = i > 0 && own.times[i - 1] == time && own.values[i - 1] == own.values[i];
    const auto earlier = values_at(series, time);
    if ((repeats && !keeps_repeats) || std::ranges::contains(earlier, own.values[i])) continue;
    if (!earlier.empty() && !has_replicates && !meet_at(series, own, time)) {
      column.file.place(rows[i]).fail(
          "'{}' has a different value at this time in an earlier file. If each file is a node of "
          "its own, such as one test, set data.node: \"{{file}}\"",
          column.name);
    }
    append_sample(own, i, added);
  }
  merge_samples(added, series);
  std::ranges::copy(own.blank_times, std::back_inserter(series.blank_times));
  return own.blank_times.size();
}

}  // namespace odeon
