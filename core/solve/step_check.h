#pragma once

#include "odeon/core/solve/ode_solver.h"

namespace odeon {

/// A fixed step is plainly wrong if halving it moves a state by this share of its range.
constexpr double kPlainlyWrong = 0.1;
/// A state that only rounding moves is judged by this share of the largest.
constexpr double kLeastRange = 1e-7;

/// Solves every trajectory again at half the step, and sets `solution.step_error`. One whose step
/// is plainly wrong becomes a failure. That takes errors of the steps themselves that add up to as
/// much, since in a chaotic system no step, however good, keeps two runs together.
///
/// All tensors are on the CPU.
void check_step(OdeSolver& solver, const Trajectories& trajectories, const Tensor& initial,
                const Tensor& fitted, Solution& solution);

}  // namespace odeon
