#pragma once

#include "odeon/apps/grid/subject.h"

namespace odeon::grid {

/// The most states whose eigenvalues are sought. The time grows with the cube of their number.
constexpr int64_t kMostStatesForModes = 6000;
/// In 1/s. Turning all rotors together changes nothing, and rounding moves that double zero.
constexpr double kSlowestMode = 1e-4;

struct Mode {
  Complex eigenvalue;
  double rotor_participation = 0;    ///< The share of angles and speeds in it.
  std::vector<std::string> leading;  ///< The states that take most part.

  bool grows() const { return eigenvalue.real() > kSlowestMode; }
  double frequency() const { return eigenvalue.imag() / (2 * std::numbers::pi); }
  double damping_percent() const { return -100 * eigenvalue.real() / std::abs(eigenvalue); }
};

/// The modes that oscillate or grow, the least damped first, with one of each conjugate pair.
std::vector<Mode> find_modes(const GridAtRest& rest);

}  // namespace odeon::grid
