#pragma once

#include "odeon/core/data/records.h"

namespace odeon {

/// The columns that `derived` is made from.
std::vector<std::string> sources_of(const DerivedColumn& derived);

/// Adds the column to every node, in place of any of that name, and notes what it left out.
void derive_column(const DerivedColumn& derived, const EpisodeOptions& episodes, Records& records);

}  // namespace odeon
