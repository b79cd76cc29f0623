#include "odeon/core/data/samples.h"

#include <algorithm>
#include <cmath>

namespace odeon {
namespace {

/// Merges the samples from `middle` on, which are in order, with those before.
void merge_samples(Series& series, size_t middle) {
  if (middle == 0 || middle == series.times.size() ||
      series.times[middle - 1] <= series.times[middle])
    return;
  Series merged;
  for (size_t a = 0, b = middle; a < middle || b < series.times.size();) {
    const auto next =
        b == series.times.size() || (a < middle && series.times[a] <= series.times[b]) ? a++ : b++;
    merged.times.push_back(series.times[next]);
    merged.values.push_back(series.values[next]);
  }
  series = std::move(merged);
}

}  // namespace

size_t add_samples(const FileColumn& column, Series& series) {
  const auto& [file, header, source, mark, rows, times, is_dated, is_input] = column;
  const auto& cells = file.cells(header);
  const bool may_repeat = !is_dated && !is_input;
  size_t missing = 0;
  const auto earlier = series.times.size();
  size_t other = 0;  // In the samples of earlier files.
  for (const auto row : rows) {
    const double value = file.number(header, cells[row], row, mark);
    missing += std::isnan(value) ? 1 : 0;
    if (std::isnan(value)) continue;
    if (other < earlier && series.times[other] < times[row])
      other =
          std::lower_bound(series.times.data() + other, series.times.data() + earlier, times[row]) -
          series.times.data();
    const auto same =
        other < earlier && series.times[other] == times[row] ? other : series.times.size() - 1;
    if (!series.times.empty() && series.times[same] == times[row]) {
      if (series.values[same] == value) continue;
      if (!may_repeat)
        file.place(row).fail(
            "'{}' has a second, different value at this time. For several nodes, set data.node; "
            "after a clock change, set time.zone",
            source);
    }
    series.times.push_back(times[row]);
    series.values.push_back(value);
  }
  merge_samples(series, earlier);
  return missing;
}

}  // namespace odeon
