#pragma once

#include "odeon/core/problem.h"
#include "odeon/models/archive.h"

namespace odeon {

/// What a model takes from its data files, apart from the measurements: the calendar, the nodes,
/// the episodes and their starts, sizes, and which inputs are held. It also keeps the inputs at the
/// start of each episode and over the first results, on which an export checks itself.
Archive outline_of(const Problem& problem);

/// A problem on which a trained model can be built and exported without reading any data. It has
/// no observations.
Problem problem_from_outline(const Archive& outline, const ProblemOptions& options);

}  // namespace odeon
