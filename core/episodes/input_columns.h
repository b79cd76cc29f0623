#pragma once

#include <set>
#include <string>

#include "odeon/core/data/records.h"
#include "odeon/core/system/system.h"

namespace odeon {

/// The names of the columns that a system reads as measured inputs.
std::set<std::string> measured_columns(const System& system);

/// Gives the columns that a system reads as cubic inputs their slopes. A spline starts anew
/// wherever an input jumps, and at both ends of a long hole.
void fit_splines(const System& system, const DataOptions& data, Records& records);

/// Makes the columns that were read fit to be a system's inputs: spreads the rows of coarse stamps,
/// notes the jumps, and fits the splines. Throws InputError for two events at one time.
void prepare_inputs(const System& system, const DataOptions& data, Records& records);

}  // namespace odeon
