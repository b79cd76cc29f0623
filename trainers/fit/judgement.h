#pragma once

#include "odeon/trainers/fit/data_fit.h"
#include "odeon/trainers/train.h"

namespace odeon {

/// The estimates and the verdict of a fit that has ended. `verdict` has what the way there showed.
/// With `has_dropped_outliers`, the fit has left out any that its residuals show.
/// `rivals` are values of the fitted columns that are almost as likely.
Trained judge_fit(DataFit& fit, Verdict verdict, bool has_dropped_outliers,
                  const std::vector<Numbers>& rivals);

}  // namespace odeon
