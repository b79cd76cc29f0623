#include "odeon/trainers/data_loss.h"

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

DataLoss::DataLoss(Setup setup, Observations observations)
    : setup_(std::move(setup)), observations_(std::move(observations)) {
  use(observations_);
}

void DataLoss::use(const Observations& observations) {
  auto solver = setup_.solver->on(observations.timeline);
  Readout readout(setup_.model->system(), solver->sampler(), setup_.model->networks(),
                  observations.names(), setup_.execution);
  auto misfit = Misfit::of(observations, setup_.sigmas);
  if (setup_.bootstrap) misfit.weights *= bootstrap_weights(*observations.timeline, setup_.seed);
  double unevenness = 1;
  if (setup_.half_life) {
    const auto times = to_tensor(observations.timeline->times, {-1, 1});
    const auto recency = ((times - times.max()) / *setup_.half_life).exp2();
    misfit.weights *= (recency / recency.mean()).sqrt();
    unevenness = (recency / recency.mean()).square().mean().item<double>();
  }
  part_ =
      std::make_unique<Part>(std::move(solver), std::move(readout), std::move(misfit), unevenness);
}

Tensor DataLoss::value() {
  const auto fitted = setup_.model->fitted(part_->solver->sampler().timeline());
  auto solution = part_->solver->solve(fitted);
  failures_ = std::move(solution.failures);
  if (!failures_.empty()) return at::scalar_tensor(NAN, at::kDouble);
  const auto predictions = part_->readout(solution.states, fitted);
  predictions_ = predictions.detach();
  return part_->misfit.value(predictions);
}

std::string DataLoss::failure() const {
  return failures_.empty() ? "the loss or its gradient is not a finite number"
                           : describe(part_->solver->sampler().timeline(), failures_);
}

void DataLoss::linearise(NormalEquations& equations) {
  const auto& timeline = part_->solver->sampler().timeline();
  const auto fitted = setup_.model->fitted(timeline);
  equations.unevenness = part_->unevenness;
  const auto links = setup_.model->fitted_links(timeline);
  const auto owners = to_indices(timeline.episode_of_samples());
  part_->solver->sensitivities(fitted, [&](const Sensitivities& states) {
    const auto episodes = owners.index_select(0, states.results);
    part_->misfit.add(
        part_->readout(states, fitted),
        {links.index.index_select(0, episodes), links.slope.index_select(0, episodes)}, equations);
  });
}

void DataLoss::draw_batch(int64_t size, int64_t round) {
  const auto episodes = observations_.timeline->size();
  if (size >= episodes) return;
  // Each pass through the data takes every episode once, in a new order.
  const auto batches = episodes / size;
  const auto order =
      at::randperm(episodes, make_generator(setup_.seed, 1000 + round / batches), at::kLong);
  std::vector<Observations::Piece> pieces;
  for (int64_t i = 0; i < size; ++i)
    pieces.push_back(
        observations_.piece(order.const_data_ptr<int64_t>()[round % batches * size + i]));
  use(observations_.gather(pieces));
}

}  // namespace odeon
