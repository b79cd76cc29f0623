#include "odeon/core/episodes/cubic_input.h"

#include <algorithm>

#include "odeon/core/spline.h"

namespace odeon {

std::vector<double> broken_spline_slopes(const Series& series) {
  const std::span times(series.times);
  const std::span values(series.values);
  std::vector<double> slopes;
  for (size_t first = 0, end = 0; first < times.size(); first = end) {
    end = first + 1;
    while (end < times.size() && times[end] > times[end - 1]) ++end;
    std::ranges::copy(
        spline_slopes(times.subspan(first, end - first), values.subspan(first, end - first)),
        std::back_inserter(slopes));
  }
  return slopes;
}

void fit_spline(Series& column, std::span<const double> breaks) {
  Series broken;
  for (size_t first = 0, end = 0; first < column.times.size(); first = end) {
    end = column.next_time(first);
    const double time = column.times[first];
    const bool is_break = std::ranges::binary_search(breaks, time);
    broken.times.push_back(time);
    broken.values.push_back(column.values[first]);
    if (!is_break && column.values[first] == column.values[end - 1]) continue;
    broken.times.push_back(time);
    broken.values.push_back(column.values[end - 1]);
  }
  column = std::move(broken);
  column.slopes = broken_spline_slopes(column);
}

CubicPiece::CubicPiece(const Series& series, std::span<const double> slopes, size_t sample)
    : from(series.times[sample]),
      to(series.times[std::min(sample + 1, series.times.size() - 1)]),
      first_value(series.values[sample]) {
  const double width = to - from;
  if (width == 0) return;
  chord_slope = (series.values[sample + 1] - first_value) / width;
  first_bend = (slopes[sample] - chord_slope) / width;
  const double last_bend = (chord_slope - slopes[sample + 1]) / width;
  bend_slope = (last_bend - first_bend) / width;
}

}  // namespace odeon
