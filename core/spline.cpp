#include "odeon/core/spline.h"

namespace odeon {

std::vector<double> spline_slopes(std::span<const double> knots, std::span<const double> values) {
  const auto count = knots.size();
  const auto width = [&](size_t piece) { return knots[piece + 1] - knots[piece]; };
  const auto chord = [&](size_t piece) {
    return (values[piece + 1] - values[piece]) / width(piece);
  };
  std::vector<double> slopes(count, count == 2 ? chord(0) : 0);
  if (count < 3) return slopes;
  if (count == 3) {
    const double bend = (chord(1) - chord(0)) / (width(0) + width(1));
    return {chord(0) - bend * width(0), chord(0) + bend * width(0), chord(1) + bend * width(1)};
  }

  // Row i says: below[i] slopes[i - 1] + diagonal[i] slopes[i] + above[i] slopes[i + 1] = right[i].
  std::vector<double> below(count);
  std::vector<double> diagonal(count);
  std::vector<double> above(count);
  std::vector<double> right(count);
  for (size_t i = 1; i + 1 < count; ++i) {
    below[i] = width(i);
    diagonal[i] = 2 * (width(i - 1) + width(i));
    above[i] = width(i - 1);
    right[i] = 3 * (width(i) * chord(i - 1) + width(i - 1) * chord(i));
  }
  const auto set_end = [&](size_t row, size_t outer, size_t inner, double& neighbour) {
    const double both = width(outer) + width(inner);
    diagonal[row] = width(inner);
    neighbour = both;
    right[row] = ((width(outer) + 2 * both) * width(inner) * chord(outer) +
                  width(outer) * width(outer) * chord(inner)) /
                 both;
  };
  set_end(0, 0, 1, above.front());
  set_end(count - 1, count - 2, count - 3, below.back());

  for (size_t i = 1; i < count; ++i) {
    const double multiple = below[i] / diagonal[i - 1];
    diagonal[i] -= multiple * above[i - 1];
    right[i] -= multiple * right[i - 1];
  }
  slopes.back() = right.back() / diagonal.back();
  for (size_t i = count - 1; i-- > 0;)
    slopes[i] = (right[i] - above[i] * slopes[i + 1]) / diagonal[i];
  return slopes;
}

}  // namespace odeon
