#pragma once

#include "odeon/physics/grid/case.h"

namespace odeon::grid {

/// Where a plant's reactive power is fixed. With `None` it holds its voltage.
enum class ReactiveLimit : uint8_t { None, Lower, Upper };

/// The generators of one bus that hold a voltage, which the power flow treats as one.
struct Plant {
  size_t bus = 0;
  size_t held_bus = 0;
  double set_point = 1;
  double share = 100;
  double q_min = 0;  ///< Infinite, like `q_max`, where no limit applies.
  double q_max = 0;
  double stored = 0;          ///< The reactive power in the file.
  std::vector<size_t> units;  ///< Positions in `Case::generators`.

  bool is_fixed() const { return q_min == q_max; }
  double power_at(ReactiveLimit limit) const {
    return limit == ReactiveLimit::Upper ? q_max : q_min;
  }
};

/// Throws InputError where generators disagree about a voltage, or where limits cross.
std::vector<Plant> plants_of(const Case& grid, bool with_limits);

/// The reactive powers of a plant's units that add up to `total`. Each moves from the file's power
/// in proportion to its rating, and with limits stops at its own while another has room.
std::vector<double> divide_among_units(const Case& grid, const Plant& plant, double total,
                                       bool with_limits);

}  // namespace odeon::grid
