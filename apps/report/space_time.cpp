#include "odeon/apps/report/space_time.h"

#include <algorithm>
#include <cmath>

#include "odeon/trainers/scaling.h"

namespace odeon {
namespace {

constexpr int64_t kMostDrawnTimes = 160;
constexpr int64_t kMostDrawnElements = 128;

/// To a ten-thousandth of their range, which is finer than the colours.
void round_for_drawing(std::vector<double>& values) {
  double low = INFINITY;
  double high = -INFINITY;
  for (const double value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  const double digits = 4 - std::floor(std::log10(high - low));
  if (!(digits >= 0 && digits <= 22)) return;  // Only these powers of ten are exact.
  const double scale = std::pow(10, digits);
  for (auto& value : values) value = std::round(value * scale) / scale;
}

}  // namespace

Field space_time(std::span<const double> times, const std::vector<int64_t>& elements,
                 const Tensor& values) {
  const auto rows = spread_out(std::ssize(times), kMostDrawnTimes);
  const auto columns = spread_out(std::ssize(elements), kMostDrawnElements);
  Field field;
  for (const auto row : rows) field.x.push_back(times[row]);
  for (const auto column : columns) field.y.push_back(static_cast<double>(elements[column]));
  field.values =
      to_vector(values.index_select(1, to_indices(columns)).index_select(0, to_indices(rows)));
  round_for_drawing(field.values);
  return field;
}

}  // namespace odeon
