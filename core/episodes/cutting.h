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

/// Cuts each node's record into episodes: at gaps in the inputs, which are never bridged, and at
/// the boundaries of `data.episodes`. Each gets the states observed at its start.
CutEpisodes cut_episodes(const Records& records, const System& system, const TimeOptions& time,
                         const DataOptions& data);

}  // namespace odeon
