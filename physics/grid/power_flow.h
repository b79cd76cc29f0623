#pragma once

#include "odeon/physics/grid/case.h"

namespace odeon::grid {

/// A generator is past a limit only by more than this, so that rounding moves none.
constexpr double kLimitMargin = 1e-8;

struct PowerFlowOptions {
  /// A generator that would pass a reactive limit stays there, and no longer holds a voltage. Those
  /// at a slack bus are exempt. Unset, it is the case's `has_reactive_limits`.
  std::optional<bool> reactive_limits;
  double tolerance = 1e-10;     ///< The largest mismatch of power at any bus, per unit.
  int64_t max_iterations = 30;  ///< For each start, and after each change of limits.
  Place place;
};

struct PowerFlow {
  std::vector<double> magnitudes;   ///< For each bus.
  std::vector<double> angles;       ///< In radians, not wrapped: continuous along the branches.
  std::vector<Complex> generation;  ///< For each generator.
  int64_t iterations = 0;
  int64_t limited = 0;             ///< Generators that are held at a limit.
  std::vector<std::string> notes;  ///< Sentences for the user.

  Complex voltage(size_t bus) const { return std::polar(1.0, angles[bus]) * magnitudes[bus]; }
};

/// Newton's method in polar form with a sparse LU, from the voltages in the case. Taps and shunts
/// are fixed, and slack buses keep their angles. If that fails, or ends at a doubtful solution, a
/// flat start is tried too. Throws NumericalError if neither converges.
///
/// Plants that hold one bus share its reactive power by their `share`. Within a plant, any change
/// from the file's powers is shared by rating, so a solved case keeps its own division.
PowerFlow solve_power_flow(const Case& grid, const PowerFlowOptions& options = {});

}  // namespace odeon::grid
