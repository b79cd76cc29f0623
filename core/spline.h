#pragma once

#include <span>
#include <vector>

namespace odeon {

/// The slopes at its knots of the cubic spline through these points. Its ends are "not a knot"
/// (de Boor, A Practical Guide to Splines, chapter IV), as in SciPy and MATLAB, so two points give
/// a line and three a parabola. `knots` must increase strictly.
std::vector<double> spline_slopes(std::span<const double> knots, std::span<const double> values);

}  // namespace odeon
