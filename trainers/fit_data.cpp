#include <algorithm>

#include "odeon/trainers/data_loss.h"
#include "odeon/trainers/scaling.h"
#include "odeon/trainers/shooting.h"
#include "odeon/trainers/train.h"
#include "odeon/trainers/training_device.h"

namespace odeon {
namespace {

constexpr int64_t kEpisodesToValidate = 20;
constexpr int64_t kEpisodesToBatch = 1024;
/// Multiplications that forming and solving the Gauss-Newton equations may take: a tenth of a
/// second for a step, or some seconds for the one that gives standard errors.
constexpr double kStepBudget = 4e9;
constexpr double kErrorBudget = 2e11;

/// Holds out evenly spread episodes or, where there are few, the end of each.
void hold_out_validation(const Model& model, const TrainOptions& options, Problem& problem) {
  auto& observations = problem.observations;
  const auto& timeline = *observations.timeline;
  if (std::ranges::contains(observations.roles, Role::Validation)) return;
  // An episode that is held out must not be the only one that could fit some value.
  const auto has_fit = [&](bool Fit::* flag) {
    return std::ranges::any_of(model.system()->bound<Fit>(),
                               [&](auto* fit) { return fit->binding.template as<Fit>()->*flag; });
  };
  const auto episodes = observations.with(Role::Train).timeline->size();
  const bool by_episode = episodes >= 5 && !has_fit(&Fit::per_episode) &&
                          (!has_fit(&Fit::per_node) || episodes >= 5 * problem.nodes());
  const bool overfits =
      model.term_weights() > 0 && !problem.true_system && episodes >= kEpisodesToValidate;
  const double share = options.validation.value_or(overfits ? 0.15 : 0);
  double credit = 0.5;
  for (int64_t n = 0; n < timeline.size() && share > 0; ++n) {
    const auto first = observations.roles.begin() + timeline.first_sample[n];
    const auto count =
        std::count(first, observations.roles.begin() + timeline.first_sample[n + 1], Role::Train);
    if (count == 0) continue;
    credit += share;
    auto held = static_cast<int64_t>(std::round(share * static_cast<double>(count)));
    if (by_episode) held = credit >= 1 ? count : 0;
    credit -= std::floor(credit);
    std::fill(first + count - held, first + count, Role::Validation);
  }
}

/// Some observations, as much as training keeps of them.
struct TrainingData {
  TrainingData(const Observations& observations, const Weighting& weighting, const Team& team)
      : share(observations, weighting, team), values(observations.values.numel()) {}

  DataShare share;
  int64_t values;  ///< In all processes.
};

double gauss_newton_cost(const Model& model, const TrainingData& data) {
  const auto count = static_cast<double>(weight_count(model.trainable()));
  return count * count * (count + static_cast<double>(data.values));
}

/// `gpu_batch`, unless it is 0, replaces the batch that suits a CPU.
std::vector<std::shared_ptr<const Optimizer>> default_optimizers(const Model& model,
                                                                 const TrainingData& data,
                                                                 bool warm_up, int64_t gpu_batch) {
  if (gauss_newton_cost(model, data) <= (model.term_weights() == 0 ? kErrorBudget : kStepBudget)) {
    return {make_levenberg_marquardt(
        warm_up ? LevenbergMarquardtOptions{.iterations = 30, .tolerance = 1e-2}
                : LevenbergMarquardtOptions{})};
  }
  const auto large_batch = gpu_batch > 0 ? gpu_batch : kEpisodesToBatch / 4;
  const auto batch = data.share.all_episodes > kEpisodesToBatch ? large_batch : 0;
  const auto adam = make_adam({.iterations = warm_up ? 300 : 1500,
                               .learning_rate = 0.01,
                               .final_learning_rate = 1e-4,
                               .batch = batch});
  if (warm_up || batch > 0) return {adam};
  return {adam, make_lbfgs()};
}

/// One fit of a model to a problem's observations. It keeps only this process's share of those.
class DataFit {
 public:
  DataFit(const Model& model, const Integrator& solver, const Problem& problem,
          const Observations& training, const TrainOptions& options, const Execution& execution)
      : model_(model),
        options_(options),
        weighting_{observation_sigmas(training), options.half_life},
        training_(training, weighting_, execution.team),
        setup_{&model, solver.on(training_.share.timeline), execution, options.seed} {
    const auto& team = execution.team;
    if (const auto held = problem.observations.with(Role::Validation); !held.empty())
      validation_.emplace(held, weighting_, team);
    if (options.ensemble > 1) {
      weighting_.bootstrap_seed = options.seed;
      resampled_.emplace(training, weighting_, team);
    }
    const auto failures = training_.share.team.sum(static_cast<double>(solve().failures.size()));
    for (const auto& [description, observations] :
         plan_warm_ups(training, *problem.system, options.segment, failures > 0))
      warm_ups_.emplace_back(description, TrainingData(observations, weighting_, team));
  }

  Trained run(const TrainingHooks& hooks) const {
    auto trained = iterate(hooks);
    record_trained_ranges(
        model_, training_.share.timeline, [&] { return solve().states; }, training_.share.team);
    return trained;
  }

 private:
  Solution solve() const {
    const at::NoGradGuard no_gradients;
    return setup_.solver->trial(model_.fitted(*training_.share.timeline), {}, {});
  }

  std::vector<std::shared_ptr<const Optimizer>> optimizers_for(const TrainingData& data,
                                                               bool warm_up,
                                                               int64_t gpu_batch) const {
    return options_.optimizers.empty() ? default_optimizers(model_, data, warm_up, gpu_batch)
                                       : options_.optimizers;
  }

  Workload workload() const {
    const auto optimizers = optimizers_for(training_, false, 0);
    return {[this] { return std::make_shared<DataLoss>(setup_, training_.share.alone()); },
            training_.share.all_episodes, optimizers,
            options_.optimizers.empty() && optimizers[0]->batch() > 0};
  }

  Trained iterate(const TrainingHooks& hooks) const {
    const TrainingDevice device(model_, workload(), setup_.execution, hooks);
    const auto gpu_batch = device.choice().batch;
    auto setup = setup_;
    setup.repeats_batches = gpu_batch > 0;
    const auto loss_on = [&](const TrainingData& data) {
      return [&] { return std::make_shared<DataLoss>(setup, data.share); };
    };
    TrainingPlan plan{.variables = model_.trainable(),
                      .decayed = model_.term_weights(),
                      .patience = options_.patience,
                      .target_rmse = options_.target_rmse,
                      .device = device.to_archive()};
    if (validation_) plan.validation = loss_on(*validation_)();
    for (const auto& [description, data] : warm_ups_)
      plan.stages.push_back({loss_on(data), optimizers_for(data, true, gpu_batch)[0], description});
    for (const auto& optimizer : optimizers_for(training_, false, gpu_batch))
      plan.stages.push_back({loss_on(resampled_ ? *resampled_ : training_), optimizer});

    Trained trained{run_training(plan, hooks, setup.execution)};
    const bool has_errors = trained.training.stop_reason != "interrupted" &&
                            gauss_newton_cost(model_, training_) <= kErrorBudget;
    trained.estimates = estimates_of(model_, has_errors ? loss_on(training_)() : nullptr);
    return trained;
  }

  const Model& model_;
  const TrainOptions& options_;
  Weighting weighting_;
  TrainingData training_;
  DataLoss::Setup setup_;
  std::optional<TrainingData> validation_;
  std::optional<TrainingData> resampled_;  ///< What a member of an ensemble trains on.
  std::vector<std::pair<std::string, TrainingData>> warm_ups_;
};

}  // namespace

Trained fit_data(Model& model, std::shared_ptr<const Integrator> solver, Problem& problem,
                 const TrainOptions& options, const Execution& execution,
                 const TrainingHooks& hooks) {
  hold_out_validation(model, options, problem);
  auto training = problem.observations.with(Role::Train);
  if (!model.terms().empty() && !hooks.resume)
    scale_terms(model, TypicalPoints(problem, training, execution));
  const DataFit fit(model, *solver, problem, training, options, execution);
  // Both hold the data of all processes.
  training = {};
  solver.reset();
  if (hooks.release_data) hooks.release_data();
  return fit.run(hooks);
}

}  // namespace odeon
