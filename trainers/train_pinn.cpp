#include "odeon/trainers/collocation_loss.h"
#include "odeon/trainers/train.h"
#include "odeon/trainers/training_device.h"

namespace odeon {

Trained train_single_network(Pinn& model, const Problem& problem, const TrainOptions& options,
                             const Execution& execution, const TrainingHooks& hooks) {
  const TypicalPoints typical(problem, problem.observations.with(Role::Train), execution);
  if (!hooks.resume) {
    model.scale(typical.centre, typical.spread, typical.rate);
    scale_terms(model, typical);
  }
  auto optimizers = options.optimizers;
  if (optimizers.empty())
    optimizers = {make_adam({.iterations = 3000, .learning_rate = 0.005}),
                  make_lbfgs({.iterations = 3000})};
  const auto loss = [&](const Execution& its_execution, bool may_resample) {
    auto own = options;
    own.pinn.resample = options.pinn.resample && may_resample;
    return std::make_shared<CollocationLoss>(model, problem, typical, own,
                                             its_execution.in(options.precision));
  };
  Trained trained;
  {
    const TrainingDevice device(
        model, {std::bind_front(loss, execution.alone(), false), options.pinn.points, optimizers},
        execution, hooks);
    TrainingPlan plan{.variables = model.trainable(),
                      .decayed = model.term_weights(),
                      .target_rmse = options.target_rmse,
                      .device = device.to_archive()};
    for (const auto& optimizer : optimizers)
      plan.stages.push_back({std::bind_front(loss, execution, !plan.stages.empty()), optimizer});
    trained = {run_training(plan, hooks, execution), estimates_of(model)};
  }
  record_trained_ranges(model, problem.outputs,
                        [&] { return model.predict(problem.outputs, execution).states; });
  return trained;
}

}  // namespace odeon
