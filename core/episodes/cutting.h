#pragma once

#include <string>
#include <vector>

#include "odeon/core/data/records.h"
#include "odeon/core/system/system.h"

namespace odeon {

struct CutEpisodes {
  std::vector<Episode> episodes;
  std::vector<Role> roles;
  std::vector<std::string> notes;  ///< What was left out, for the user.
};

/// Cuts each node's record into episodes: at gaps in the inputs, and at the boundaries of
/// `data.episodes`. Each gets the states observed at its start. Throws InputError if a gap would
/// put a state back to its initial value. See GapRule for `by_median_spacing`.
CutEpisodes cut_episodes(const Records& records, const System& system, const TimeOptions& time,
                         const DataOptions& data, bool by_median_spacing = false);

}  // namespace odeon
