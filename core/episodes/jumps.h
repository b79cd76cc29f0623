#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "odeon/core/data/episodes.h"

namespace odeon {

/// The times at which one of the `inputs`, which name columns, jumps. They ascend.
std::vector<double> jump_times(const Node& node, const std::set<std::string>& inputs);

/// If stamps that follow each other have three or more rows of an input, they are coarser than the
/// rows. The rows of each are then spread evenly over the time up to the next. Gives the number of
/// stamps that this was done for.
size_t spread_coarse_stamps(Node& node, const std::set<std::string>& inputs);

/// The time at which a result still has the inputs from before a jump at `time`. It lies just
/// outside what the solver takes for the same time.
double just_before(double time, const Episode& episode);

/// The samples of an observed column within an episode. Of several at a jump, the first is moved
/// just before it, the last stays, and any between are left out. So is the first at a jump with
/// which the episode starts.
Series observed_around_jumps(const Series& column, std::span<const double> jumps,
                             const Episode& episode);

}  // namespace odeon
