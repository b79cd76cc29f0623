#include <algorithm>

#include "odeon/trainers/data_loss.h"
#include "odeon/trainers/scaling.h"
#include "odeon/trainers/shooting.h"
#include "odeon/trainers/train.h"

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

double gauss_newton_cost(const std::vector<Tensor>& variables, const Observations& training) {
  const auto count = static_cast<double>(weight_count(variables));
  return count * count * (count + static_cast<double>(training.values.numel()));
}

std::vector<std::shared_ptr<const Optimizer>> default_optimizers(const Model& model,
                                                                 const Observations& training,
                                                                 bool warm_up) {
  if (gauss_newton_cost(model.trainable(), training) <=
      (model.term_weights() == 0 ? kErrorBudget : kStepBudget)) {
    return {make_levenberg_marquardt(
        warm_up ? LevenbergMarquardtOptions{.iterations = 30, .tolerance = 1e-2}
                : LevenbergMarquardtOptions{})};
  }
  const auto batch = training.timeline->size() > kEpisodesToBatch ? kEpisodesToBatch / 4 : 0;
  const auto adam = make_adam({.iterations = warm_up ? 300 : 1500,
                               .learning_rate = 0.01,
                               .final_learning_rate = 1e-4,
                               .batch = batch});
  if (warm_up || batch > 0) return {adam};
  return {adam, make_lbfgs()};
}

}  // namespace

Trained fit_data(Model& model, const std::shared_ptr<const Integrator>& solver, Problem& problem,
                 const TrainOptions& options, const Execution& execution,
                 const TrainingHooks& hooks) {
  hold_out_validation(model, options, problem);
  const auto training = problem.observations.with(Role::Train);
  if (!model.terms().empty() && !hooks.resume)
    scale_terms(model, TypicalPoints(problem, training, execution));

  DataLoss::Setup setup{&model,
                        solver->on(training.timeline),
                        observation_sigmas(training),
                        execution,
                        options.seed,
                        options.half_life};
  TrainingPlan plan{.variables = model.trainable(),
                    .decayed = model.term_weights(),
                    .patience = options.patience,
                    .target_rmse = options.target_rmse};
  if (const auto held = problem.observations.with(Role::Validation); !held.empty())
    plan.validation = std::make_shared<DataLoss>(setup, held);
  const auto plain_setup = setup;
  setup.bootstrap = options.ensemble > 1;
  const auto loss_on = [&](const Observations& observations) {
    return [setup, observations] { return std::make_shared<DataLoss>(setup, observations); };
  };

  const bool fails_whole = [&] {
    const at::NoGradGuard no_gradients;
    return !setup.solver->trial(model.fitted(*training.timeline), {}).failures.empty();
  }();
  for (const auto& [description, observations] :
       plan_warm_ups(training, *problem.system, options.segment, fails_whole)) {
    const auto optimizers = options.optimizers.empty()
                                ? default_optimizers(model, observations, true)
                                : options.optimizers;
    plan.stages.push_back({loss_on(observations), optimizers[0], description});
  }
  for (const auto& optimizer : options.optimizers.empty()
                                   ? default_optimizers(model, training, false)
                                   : options.optimizers) {
    plan.stages.push_back({loss_on(training), optimizer});
  }

  Trained trained{run_training(plan, hooks, execution)};
  const bool finished = trained.training.stop_reason != "interrupted";
  record_trained_ranges(model, training.timeline, [&] {
    return setup.solver->trial(model.fitted(*training.timeline), {}).states;
  });
  const bool affordable = gauss_newton_cost(plan.variables, training) <= kErrorBudget;
  trained.estimates = estimates_of(
      model, finished && affordable ? std::make_shared<DataLoss>(plain_setup, training) : nullptr);
  return trained;
}

}  // namespace odeon
