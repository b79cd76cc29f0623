#pragma once

#include "odeon/trainers/fit/data_fit.h"

namespace odeon {

/// Empty where the model fails, or if the data are too many.
std::optional<NoiseModel> noise_of(DataFit& fit);

/// Factors on the weights of the data, `[samples, variables]`, that leave out the outliers, also
/// from the spreads. Undefined if there are none.
Tensor factors_without_outliers(const NoiseModel& noise, const std::vector<Observed>& observed);

/// Values such as -9999 outweigh all others, and would spoil scalings and warm-ups. These show
/// without any model, beside their neighbours. The same factors for them, or undefined.
Tensor factors_without_gross_values(const Observations& observations);

/// Gives a fit those factors, and tells whether it has outliers.
bool drop_outliers(DataFit& fit);

/// The same factors and, where only noise is left, one over its size. Undefined if all would be 1.
Tensor factors_by_noise(const NoiseModel& noise, const std::vector<Observed>& observed);

/// Fits again with those factors until they stay the same. The noise that priors are weighed
/// against, and the spreads of populations, are settled too. Gives the last residuals.
std::optional<NoiseModel> reweight(DataFit& fit);

}  // namespace odeon
