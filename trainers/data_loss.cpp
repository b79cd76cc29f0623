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
    : setup_(std::move(setup)),
      observations_(std::move(observations)),
      misfit_(Misfit::of(observations_, setup_.sigmas)) {
  if (setup_.bootstrap) misfit_.weights *= bootstrap_weights(*observations_.timeline, setup_.seed);
  if (setup_.half_life) {
    const auto times = to_tensor(observations_.timeline->times, {-1, 1});
    const auto recency = ((times - times.max()) / *setup_.half_life).exp2();
    misfit_.weights *= (recency / recency.mean()).sqrt();
    unevenness_ = (recency / recency.mean()).square().mean().item<double>();
  }
  use(at::arange(observations_.timeline->size()));
}

void DataLoss::use(const Tensor& episodes) {
  const auto team = setup_.execution.team.for_items(episodes.numel());
  auto timeline = observations_.timeline;
  auto misfit = misfit_;
  if (const auto own = team.own_rows(episodes); own.numel() < timeline->size()) {
    const auto chosen = std::make_shared<Timeline>(Timeline{.nodes = timeline->nodes});
    std::vector<int64_t> samples;
    for (const auto n : std::span(own.const_data_ptr<int64_t>(), own.numel())) {
      chosen->add(timeline->episodes[n], timeline->times_of(n));
      for (auto i = timeline->first_sample[n]; i < timeline->first_sample[n + 1]; ++i)
        samples.push_back(i);
    }
    misfit = misfit.with(
        [rows = to_indices(samples)](const Tensor& all) { return all.index_select(0, rows); });
    // A batch stands for all episodes.
    misfit.weights *=
        std::sqrt(static_cast<double>(timeline->size()) / static_cast<double>(episodes.numel()));
    timeline = chosen;
  }
  const auto& system = *setup_.model->system();
  auto solver = setup_.solver->on(timeline);
  Readout readout(setup_.model->system(), solver->episode_inputs(), setup_.model->networks(),
                  observations_.names(), setup_.execution);
  misfit = misfit.with([&](const Tensor& all) { return all.to(solver->device()); });
  const auto positions = readout.positions_among_states();
  auto squares =
      positions.defined() ? misfit.as_squares(positions, system.states()) : SquaredLoss{};
  part_ = std::make_unique<Part>(std::move(solver), std::move(readout), std::move(misfit),
                                 std::move(squares), team);
}

Tensor DataLoss::fitted() const {
  return setup_.model->fitted(part_->solver->episode_inputs().timeline())
      .to(part_->solver->device());
}

Tensor DataLoss::value() {
  const auto values = fitted();
  auto solution = part_->solver->trial(values, part_->squares);
  failures_ = std::move(solution.failures);
  if (!failures_.empty()) return at::scalar_tensor(NAN, at::kDouble);
  const auto predictions = part_->readout(solution.states, values);
  predictions_ = predictions.detach();
  return part_->squares.empty() ? part_->misfit.value(predictions) : solution.loss;
}

std::string DataLoss::failure() const {
  const auto causes = part_->team.join(
      failures_.empty() ? ""
                        : describe(part_->solver->episode_inputs().timeline(), failures_) + "\n");
  return causes.empty() ? "the loss or its gradient is not a finite number"
                        : causes.substr(0, causes.size() - 1);
}

void DataLoss::linearise(NormalEquations& equations) {
  const auto& timeline = part_->solver->episode_inputs().timeline();
  const auto values = fitted();
  equations.unevenness = unevenness_;
  auto links = setup_.model->fitted_links(timeline);
  links = {links.index.to(values.device()), links.slope.to(values.device())};
  const auto owners = to_indices(timeline.episode_of_samples()).to(values.device());
  part_->solver->sensitivities(values, [&](const Sensitivities& states) {
    const auto episodes = owners.index_select(0, states.results);
    part_->misfit.add(
        part_->readout(states, values),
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
  use(order.narrow(0, round % batches * size, size));
}

}  // namespace odeon
