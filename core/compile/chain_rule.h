#pragma once

#include "odeon/core/compile/schedule.h"

namespace odeon::compile {

struct LinearisedStep {
  Tensor outputs;   ///< `[rows, outputs]`
  Tensor jacobian;  ///< `[rows, outputs, columns]`
};

/// A way to find the Jacobian of one step alone.
struct StepLineariser {
  /// For step `number` of the trajectories from `first` on, which have this carry.
  std::function<LinearisedStep(int64_t first, int64_t number, const Tensor& carry)> function;
  int64_t columns;
  int64_t first_carry_column;     ///< Those before it are along weights and fitted values.
  int64_t outputs;                ///< About how many; it only sizes the groups of rows.
  int64_t most_rows = INT32_MAX;  ///< That it can take at once.
};

/// Gives a schedule's results with their Jacobians, in the lineariser's columns. Each step's own
/// Jacobian is [B | A], and those of the carry follow as S' = A S + B.
void chain_steps(const StepLineariser& lineariser, const ScheduleTensors& schedule,
                 const Tensor& initial, const SensitivityConsumer& consumer);

}  // namespace odeon::compile
