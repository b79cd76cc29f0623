#pragma once

#include <optional>

#include "odeon/trainers/data_share.h"

namespace odeon {

/// How firmly to hold weights at their start, for the most probable fit. The noise is taken to be
/// the rough part of the residuals, so this vanishes for exact data, and never holds a poor fit.
double noise_decay(const NormalEquations& equations);

/// How many independent residuals these are worth, given the correlation between neighbours.
double independent_residuals(const NormalEquations& equations);

/// How far the variables of a fit would scatter over new draws of its noise.
struct Uncertainty {
  /// `[variables]`, on the CPU. Infinite for a variable that others can stand in for.
  Tensor variances;
  double noise_variance = NAN;  ///< Of one weighted residual.
};

struct UncertaintyOptions {
  int64_t weights = 0;  ///< How many variables at the start are held near their first values.
  double hold = 0;      ///< At least this firmly.
  /// The variance of a residual of a prior, or of one of the data if `is_noise_known`.
  double prior_variance = 0;
  bool is_noise_known = false;
};

/// The sandwich H^-1 J' C J H^-1 at the minimum of a loss on `data`, where H = J'J, and C is the
/// covariance of the residuals by `noise`. That allows for what the fit has absorbed of them.
Uncertainty uncertainty_of(const NormalEquations& equations, const DataShare& data,
                           const NoiseModel& noise, const UncertaintyOptions& options = {});

}  // namespace odeon
