#pragma once

#include "odeon/trainers/data_loss.h"

namespace odeon {

/// An episode, as far as the variables that act on it go.
struct EpisodeOwner {
  int64_t node;
  int64_t id;
};
std::vector<EpisodeOwner> owners_of(const Timeline& timeline);

/// The cheapest division of a fit's variables into blocks: by node, by episode, by segment, or
/// none. `all` are the problem's episodes, and `solved` those of the free starts, if there are any.
std::shared_ptr<const BlockLayout> choose_layout(const DataLoss::Setup& setup,
                                                 const std::vector<EpisodeOwner>& all,
                                                 const std::vector<EpisodeOwner>& solved,
                                                 int64_t residuals);

}  // namespace odeon
