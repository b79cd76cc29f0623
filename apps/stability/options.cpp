#include "odeon/apps/stability/options.h"

#include <algorithm>

namespace odeon {

void read_options(const Setting& block, StabilityOptions& options) {
  options.place = block.place();
  if (!block.given()) return;
  block["duration"].read(options.duration);
  if (block["axes"].given()) block["axes"].get(options.axes);
  block["cells"].read(options.cells);
  block["limit"].read(options.limit);
  if (block["portraits"].given()) block["portraits"].get(options.portraits);
  block["precision"].read(options.precision, {"float64", "float32"});
  block["angle"].read(options.angle);
  block["speed"].read(options.speed);
}

void validate(const StabilityOptions& options) {
  const auto& place = options.place;
  place.require(
      options.axes.empty() || (options.axes.size() == 2 && options.axes[0] != options.axes[1]),
      "stability.axes must name two ranges");
  place.require(options.cells.size() == 2 && std::ranges::min(options.cells) >= 2 &&
                    std::ranges::max(options.cells) <= 2048,
                "stability.cells must be two counts, from 2 to 2048");
  place.require(options.limit.value_or(1) > 0,
                "stability.limit must be a positive number of degrees");
  place.require(options.portraits.size() <= 20, "stability.portraits lists at most 20 durations");
}

}  // namespace odeon
