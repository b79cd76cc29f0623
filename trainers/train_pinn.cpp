#include "odeon/trainers/collocation_loss.h"
#include "odeon/trainers/train.h"

namespace odeon {

Trained train_single_network(Pinn& model, const Problem& problem, const TrainOptions& options,
                             const Execution& execution, const TrainingHooks& hooks) {
  const TypicalPoints typical(problem, problem.observations.with(Role::Train), execution);
  if (!hooks.resume) {
    model.scale(typical.centre, typical.spread, typical.rate);
    scale_terms(model, typical);
  }
  TrainingPlan plan{.variables = model.trainable(),
                    .decayed = model.term_weights(),
                    .target_rmse = options.target_rmse};
  auto optimizers = options.optimizers;
  if (optimizers.empty())
    optimizers = {make_adam({.iterations = 3000, .learning_rate = 0.005}),
                  make_lbfgs({.iterations = 3000})};
  for (const auto& optimizer : optimizers) {
    auto own = options;
    own.pinn.resample = options.pinn.resample && !plan.stages.empty();
    const auto loss = [&, own] {
      return std::make_shared<CollocationLoss>(model, problem, typical, own,
                                               execution.in(options.precision));
    };
    plan.stages.push_back({loss, optimizer});
  }
  Trained trained{run_training(plan, hooks, execution), estimates_of(model)};
  record_trained_ranges(model, problem.outputs,
                        [&] { return model.predict(problem.outputs, execution).states; });
  return trained;
}

}  // namespace odeon
