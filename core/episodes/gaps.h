#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/data/episodes.h"
#include "odeon/core/system/binding.h"

namespace odeon {

/// The time between two samples that follow each other.
struct Hole {
  double from;
  double to;
  size_t sample;  ///< The one at `from`.
};

struct GapRule {
  std::optional<double> max_gap;   ///< Without it, a hole is judged by the spacing around it.
  bool by_median_spacing = false;  ///< Or by that of its whole column, as release 0.1.0 did.
  bool cut_loses_state = false;    ///< Some state could not start again after a gap.
};

/// The holes that are too long to interpolate across, in order of time.
std::vector<Hole> long_holes(const Series& series, const GapRule& rule);

/// The long holes of one input.
struct InputHoles {
  std::vector<Hole> gaps;
  /// Those in which it evidently stayed as it was. There are none if `max_gap` is given.
  std::vector<Hole> bridged;
};

/// By the name of its column, for each of a node's measured `inputs`.
std::map<std::string, InputHoles> holes_of_inputs(const Node& node,
                                                  const std::vector<const Column*>& inputs,
                                                  const GapRule& rule);

}  // namespace odeon
