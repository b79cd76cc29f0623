#pragma once

#include "odeon/trainers/fit/data_fit.h"

namespace odeon {

/// For the states that are `observed: first`: the observations as guesses, free to move. Null if
/// there are none, or too many states.
std::shared_ptr<const FreeStarts> observed_starts(const Observations& observations,
                                                  const System& system, at::Device device);

/// With the states that were observed at each episode's start replaced by its first values that are
/// not missing from `observations`.
Observations started_at_first_values(Observations observations, const System& system);

/// A first sample is as noisy as any other, and a fit that starts exactly there follows that noise.
/// This fits `starts` too, and keeps them if only noise is then left. Otherwise the model's own
/// error is the larger one, and the starts would absorb it.
void free_first_samples(DataFit& fit, const std::shared_ptr<const FreeStarts>& starts);

/// Fits segments of `observations`, each from a fitted start, beginning at the model's present
/// values. The fit stays so only if they leave noise alone, far less than `one_shot` does, and
/// small changes in the state grow so much that no single shot could follow. Otherwise it goes back
/// to `one_shot`. Tells whether it stayed.
bool shoot_segments(DataFit& fit, const Observations& observations, const Weighting& weighting,
                    const DataFit::Snapshot& one_shot);

}  // namespace odeon
