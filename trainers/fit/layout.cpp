#include "odeon/trainers/fit/layout.h"

#include <array>

namespace odeon {

std::vector<EpisodeOwner> owners_of(const Timeline& timeline) {
  std::vector<EpisodeOwner> owners;
  for (const auto& episode : timeline.episodes) owners.push_back({episode.node, episode.id});
  return owners;
}

std::shared_ptr<const BlockLayout> choose_layout(const DataLoss::Setup& setup,
                                                 const std::vector<EpisodeOwner>& all,
                                                 const std::vector<EpisodeOwner>& solved,
                                                 int64_t residuals) {
  constexpr auto kShared = BlockLayout::kShared;
  // Below this, the further tensor operations cost more than they save.
  constexpr int64_t kFewestToDivide = 40;
  const auto& model = *setup.model;
  auto best = std::make_shared<const BlockLayout>(weight_count(setup.variables()));
  if (best->variables() < kFewestToDivide) return best;

  std::array<std::vector<int64_t>, 3> choices;
  const auto add = [&](int64_t count, int64_t node, int64_t episode, int64_t segment) {
    for (size_t i = 0; const auto block : {node, episode, segment}) {
      choices.at(i).insert(choices.at(i).end(), count, block);
      ++i;
    }
  };
  add(weight_count(model.networks().weights), kShared, kShared, kShared);
  for (const auto& fit : model.fits()) {
    const auto& options = *fit->definition().binding.as<Fit>();
    for (int64_t row = 0; row < fit->raw.size(0) && fit->raw.requires_grad(); ++row) {
      if (options.per_episode) {
        add(fit->raw.size(1), all[row].node, row, kShared);
      } else {
        add(fit->raw.size(1), options.per_node ? row : kShared, kShared, kShared);
      }
    }
  }
  if (setup.priors) add(setup.priors->centres.numel(), kShared, kShared, kShared);
  for (int64_t n = 0; setup.starts && n < std::ssize(solved); ++n)
    add(setup.starts->raw.size(1), solved[n].node, solved[n].id, n);

  for (const auto& blocks : choices) {
    auto layout = std::make_shared<const BlockLayout>(blocks, model.device());
    if (layout->cost(residuals) < best->cost(residuals)) best = std::move(layout);
  }
  return best;
}

}  // namespace odeon
