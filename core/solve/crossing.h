#pragma once

#include "odeon/core/compile/control.h"

namespace odeon {

/// Functions along one step that must not fall below zero.
struct Margins {
  Tensor at_start;  ///< `[batch, margins]`; none is negative.
  Tensor noise;     ///< How far rounding moves each.
  std::function<Tensor(const Tensor& fraction)> at;
};

struct Crossing {
  Tensor fraction;     ///< Of the step: just past the first crossing, or 1 if there is none.
  Tensor has_crossed;  ///< `[batch, margins]`
};

/// Finds the first place at which a margin is negative, even if it turns back within the step.
///
/// A quartic is laid through five samples of each; that is exact for a margin that is linear in the
/// interpolant. Its Bernstein coefficients bound it, and change sign at least as often as it does.
/// The step is halved until each margin is clear of zero or passes it once, and the Illinois
/// method then closes in.
Crossing first_crossing(Control& control, const Margins& margins);

/// The same without closing in: the fraction is some way past the first crossing.
Crossing past_first_crossing(Control& control, const Margins& margins);

}  // namespace odeon
