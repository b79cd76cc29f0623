#pragma once

#include <optional>

#include "odeon/trainers/noise.h"

namespace odeon {

/// Observations that follow the model at another time than their own.
struct TimeOffset {
  double shift;      ///< To be added to their times: a multiple of half their spacing.
  double explained;  ///< The share of the squared residuals that this removes.
};

/// Looks for an offset of up to 48 samples in one variable, as of means that are stamped with their
/// start, or of a logger with another clock. A fit bends its values to make up for that.
///
/// There is none unless the offset explains much of the residuals and most of their changes, over
/// many rises and falls, and does so better than a first-order lag or lead that the model may lack.
std::optional<TimeOffset> find_time_offset(const Comparison& comparison, const NoiseModel& noise,
                                           const VariableNoise& variable);

}  // namespace odeon
