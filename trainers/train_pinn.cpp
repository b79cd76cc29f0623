#include "odeon/trainers/collocation_loss.h"
#include "odeon/trainers/train.h"

namespace odeon {

Trained train_pinn(Pinn& model, const Problem& problem, const TrainOptions& options,
                   const Execution& execution, const TrainingHooks& hooks) {
  const TypicalPoints typical(problem, problem.observations.with(Role::Train), execution);
  if (!hooks.resume) {
    model.scale(typical.centre, typical.spread, typical.rate);
    scale_terms(model, typical);
  }
  TrainingPlan plan{.variables = model.trainable(),
                    .decayed = model.term_weights(),
                    .target_rmse = options.target_rmse};
  const auto loss = [&] {
    return std::make_shared<CollocationLoss>(model, problem, typical, options,
                                             execution.in(options.precision));
  };
  auto optimizers = options.optimizers;
  if (optimizers.empty())
    optimizers = {make_adam({.iterations = 3000, .learning_rate = 0.005}),
                  make_lbfgs({.iterations = 3000})};
  for (const auto& optimizer : optimizers) plan.stages.push_back({loss, optimizer});
  Trained trained{run_training(plan, hooks, execution), estimates_of(model)};
  record_trained_ranges(model, problem.outputs, execution);
  return trained;
}

}  // namespace odeon
