#include "odeon/trainers/data_loss.h"

#include <utility>

namespace odeon {

std::vector<Tensor> DataLoss::Setup::variables() const {
  auto all = model->trainable();
  if (priors) all.push_back(priors->centres);
  if (starts) all.push_back(starts->raw);
  return all;
}

DataLoss::DataLoss(Setup setup, DataShare share)
    : setup_(std::move(setup)), own_(std::move(share)) {}

std::shared_ptr<const DataLoss::Part> DataLoss::part_of(const DataShare& episodes) const {
  const auto& model = *setup_.model;
  const auto device = model.device();
  auto misfit = episodes.misfit.with([&](const Tensor& all) { return all.to(device); });
  auto solver = setup_.solver->on(episodes.timeline);
  Readout readout(model.system(), solver->episode_inputs(), model.networks(), own_.names,
                  setup_.execution, device);
  const auto positions = readout.positions_among_states();
  auto squares =
      positions.defined() ? misfit.as_squares(positions, model.system()->states()) : SquaredLoss{};
  return std::make_shared<const Part>(std::move(solver), std::move(readout), std::move(misfit),
                                      std::move(squares), model.fitted_rows(*episodes.timeline));
}

const DataLoss::Part& DataLoss::part() {
  if (!part_) part_ = part_of(own_);
  return *part_;
}

Tensor DataLoss::own_episodes(const Tensor& all) const { return own_.team.own_rows(all); }

Tensor DataLoss::starts() const {
  return setup_.starts ? own_episodes(setup_.starts->value()) : Tensor();
}

Tensor DataLoss::value() {
  failures_.clear();
  const auto& [solver, readout, misfit, squares, rows] = part();
  const auto with_priors = [&](const Tensor& loss) {
    return has_priors() ? loss + setup_.priors->residuals().square().sum() : loss;
  };
  // Other processes may have all of a batch.
  if (rows.no_columns.size(0) == 0) return with_priors((predictions_ = misfit.targets).sum());
  const auto fitted = setup_.model->fitted(rows);
  auto solution = solver->trial(fitted, squares, {starts(), most_steps_});
  failures_ = std::move(solution.failures);
  if (!failures_.empty()) return at::scalar_tensor(NAN, fitted.options());
  const auto predictions = readout(solution.states, fitted);
  states_ = solution.states.detach();
  predictions_ = predictions.detach();
  return with_priors(squares.empty() ? misfit.value(predictions) : solution.loss);
}

Tensor DataLoss::residuals() const {
  const auto of_data = part_->misfit.residuals(predictions_);
  return has_priors() ? at::cat({of_data, setup_.priors->residuals().detach()}) : of_data;
}

std::string DataLoss::failure() const {
  const auto causes = own_.team.join(
      failures_.empty() ? ""
                        : describe(part_->solver->episode_inputs().timeline(), failures_) + "\n");
  return causes.empty() ? "the loss or its gradient is not a finite number"
                        : causes.substr(0, causes.size() - 1);
}

void DataLoss::linearise(NormalEquations& equations) {
  const auto& own = part();
  const auto fitted = setup_.model->fitted(own.rows);
  auto links = setup_.model->fitted_links(own.rows);
  if (setup_.starts) {
    const auto of_starts = setup_.starts->links(equations.gradient.numel());
    links = {at::cat({links.index, own_episodes(of_starts.index)}, 1),
             at::cat({links.slope, own_episodes(of_starts.slope)}, 1)};
  }
  const auto owners =
      to_indices(own.solver->episode_inputs().timeline().episode_of_samples()).to(fitted.device());
  const auto steps = own.solver->sensitivities(fitted, starts(), [&](const Sensitivities& states) {
    const auto episodes = owners.index_select(0, states.results);
    own.misfit.add(own.readout(states, fitted),
                   {links.index.index_select(0, episodes), links.slope.index_select(0, episodes)},
                   equations);
  });
  if (has_priors()) setup_.priors->add(own.misfit.weights.numel(), equations);
  // A step from here that makes the solver crawl is too long, whatever its loss would be.
  constexpr int64_t kAlwaysAffordable = 5000;
  constexpr int64_t kMostGrowth = 20;
  most_steps_ = kAlwaysAffordable + kMostGrowth * steps;
}

void DataLoss::draw_batch(int64_t size, int64_t round) {
  const auto episodes = own_.all_episodes;
  if (size >= episodes) {
    if (std::exchange(is_batch_, false)) part_.reset();
    return;
  }
  is_batch_ = true;
  part_.reset();
  const auto order = [&](int64_t pass) {
    return at::randperm(episodes, make_generator(setup_.seed, 1000 + pass), at::kLong);
  };
  if (!setup_.repeats_batches) {
    // Each pass through the data takes every episode once, in a new order.
    const auto batches = episodes / size;
    part_ = part_of(own_.batch(order(round / batches).narrow(0, round % batches * size, size)));
    return;
  }
  const auto batches = (episodes + size - 1) / size;
  kept_batches_.resize(batches);
  auto& kept = kept_batches_[round % batches];
  part_ = kept ? kept : part_of(own_.batch(order(0).tensor_split(batches)[round % batches]));
  if (is_worth_keeping()) kept = part_;
}

bool DataLoss::is_worth_keeping() const {
  // For each sample: targets and weights, twice, and the time and inputs of about as many steps.
  const auto& system = *setup_.model->system();
  const auto columns = 4 * system.states() + 4 * (1 + system.columns(System::Home::Input));
  const auto bytes = 8 * columns * std::ssize(own_.timeline->times);
  const auto& gpu = setup_.execution.gpu;
  return gpu && !setup_.model->device().is_cpu() && bytes < gpu->memory_bytes / 8;
}

}  // namespace odeon
