#include "odeon/trainers/data_share.h"

namespace odeon {
namespace {

/// Errors within an episode go together, so whole episodes are weighted where there are enough.
constexpr int64_t kEpisodesToResample = 20;

/// The Bayesian bootstrap (Rubin 1981): exponential weights, with mean 1, on the squares.
Tensor bootstrap_weights(const Timeline& timeline, int64_t seed) {
  const bool by_episode = timeline.size() >= kEpisodesToResample;
  const auto draws =
      at::empty({by_episode ? timeline.size() : std::ssize(timeline.times), 1}, at::kDouble)
          .exponential_(1, make_generator(seed, 2));
  const auto weights =
      by_episode ? draws.index_select(0, to_indices(timeline.episode_of_samples())) : draws;
  return (weights / weights.mean()).sqrt();
}

}  // namespace

std::shared_ptr<const Timeline> without_other_nodes(Timeline timeline) {
  std::vector<bool> is_own(timeline.nodes->size());
  for (const auto& episode : timeline.episodes) is_own[episode.node] = true;
  std::vector<Node> nodes;
  for (const auto& [name, columns] : *timeline.nodes) {
    const bool keeps = is_own[nodes.size()];
    auto& own = nodes.emplace_back(name).columns;
    for (const auto& [column, series] : columns) own[column] = keeps ? series : Series{};
  }
  timeline.nodes = std::make_shared<const std::vector<Node>>(std::move(nodes));
  return std::make_shared<const Timeline>(std::move(timeline));
}

DataShare::DataShare(const Observations& observations, const Weighting& weighting,
                     const Team& whole_team)
    : variables(observations.variables),
      names(observations.names()),
      all_episodes(observations.timeline->size()),
      all_values((~observations.values.isnan()).sum().item<int64_t>()),
      team(whole_team.for_items(all_episodes)),
      timeline(observations.timeline),
      misfit(Misfit::of(observations, weighting.sigmas)) {
  if (weighting.bootstrap_seed)
    misfit.weights *= bootstrap_weights(*timeline, *weighting.bootstrap_seed);
  if (weighting.half_life) {
    const auto times = to_tensor(timeline->times, {-1, 1});
    const auto recency = ((times - times.max()) / *weighting.half_life).exp2();
    misfit.weights *= (recency / recency.mean()).sqrt();
  }
  if (team.size == 1) return;
  first_sample_ = timeline->first_sample[team.share(all_episodes).first];
  keep(team.own_rows(at::arange(all_episodes)));
  // The first process reports on all nodes, so there a copy would only add to them.
  if (!team.leads()) timeline = without_other_nodes(*timeline);
}

void DataShare::keep(const Tensor& numbers) {
  const auto chosen = std::make_shared<Timeline>(Timeline{.nodes = timeline->nodes});
  std::vector<int64_t> samples;
  for (const auto n : std::span(numbers.const_data_ptr<int64_t>(), numbers.numel())) {
    chosen->add(timeline->episodes[n], timeline->times_of(n));
    for (auto i = timeline->first_sample[n]; i < timeline->first_sample[n + 1]; ++i)
      samples.push_back(i);
  }
  timeline = chosen;
  misfit = misfit.with(
      [rows = to_indices(samples)](const Tensor& all) { return all.index_select(0, rows); });
}

DataShare DataShare::batch(const Tensor& numbers) const {
  const auto [first, end] = team.share(all_episodes);
  auto part = *this;
  part.keep(numbers.masked_select((numbers >= first) & (numbers < end)) - first);
  part.misfit.weights *=
      std::sqrt(static_cast<double>(all_episodes) / static_cast<double>(numbers.numel()));
  return part;
}

Tensor DataShare::own_samples(const Tensor& all) const {
  return all.narrow(0, first_sample_, misfit.targets.size(0));
}

DataShare DataShare::reweighted(const Tensor& factors) const {
  auto share = *this;
  if (factors.defined()) share.misfit.weights = misfit.weights * own_samples(factors);
  return share;
}

Comparison DataShare::compare(const Tensor& predictions) const {
  std::vector<double> episodes;
  std::vector<double> nodes;
  const auto first = team.share(all_episodes).first;
  for (const auto n : timeline->episode_of_samples()) {
    episodes.push_back(static_cast<double>(first + n));
    nodes.push_back(static_cast<double>(timeline->episodes[n].node));
  }
  return {.observed = team.join(at::where(misfit.weights != 0, misfit.targets, NAN)),
          .predicted = team.join(misfit.transformed(predictions.cpu())),
          .times = team.join(to_tensor(timeline->times)),
          .episodes = team.join(to_tensor(episodes)).to(at::kLong),
          .nodes = team.join(to_tensor(nodes)).to(at::kLong)};
}

DataShare DataShare::alone() const {
  auto own = *this;
  own.team = {};
  own.all_episodes = timeline->size();
  return own;
}

}  // namespace odeon
