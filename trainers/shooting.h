#pragma once

#include <string>
#include <vector>

#include "odeon/core/data/observations.h"
#include "odeon/core/system/system.h"

namespace odeon {

/// What the way to a fit depends on.
struct RecordShape {
  int64_t samples;  ///< Of the longest episode.
  int64_t swings;   ///< Of its busiest variable, two for each period.
  bool oscillates;
  bool is_fully_observed;  ///< Most samples have all states but the algebraic ones.
};
RecordShape shape_of(const Observations& observations, const System& system);

/// Cuts each episode into segments of `length` observations or somewhat more. Each starts at the
/// time of the last observation before it, from a state that the caller must give.
Observations cut_evenly(const Observations& observations, int64_t length);

/// Cuts each episode into segments of `length` observations, the last perhaps shorter. Each starts
/// from the states observed at the end of the one before, so a cut waits for a time at which all
/// states were observed. No observation is dropped.
Observations cut_into_segments(const Observations& observations, const System& system,
                               int64_t length);

/// The first `length` observations of each episode.
Observations first_observations(const Observations& observations, int64_t length);

/// An easier problem on the way to the real one.
struct WarmUp {
  std::string description;
  Observations observations;
};

/// Over a long time, a small error in a rate becomes a large one in phase, and the loss is full of
/// false minima. Short stretches have none, so training begins on them and lengthens them: by
/// multiple shooting where all states are observed, and otherwise by a growing horizon.
/// Without `first_length`, there are warm-ups only for oscillators, long records, or if `needed`.
std::vector<WarmUp> plan_warm_ups(const Observations& observations, const System& system,
                                  std::optional<int64_t> first_length, bool needed);

}  // namespace odeon
