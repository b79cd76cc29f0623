#include "odeon/trainers/train.h"

namespace odeon {

void require_trainable(const Model& model, const Problem& problem, const TrainOptions& options) {
  validate(options);
  options.place.require(!model.trainable().empty(),
                        "there is nothing to train: bind something with 'fit' or 'network'");
  const bool has_unknowns = !model.terms().empty() || !model.fits().empty();
  options.place.require(
      !has_unknowns || std::ranges::count(problem.observations.roles, Role::Train) > 0,
      "'fit' and 'network' need observations to train on: give data.observe or data.simulate");
}

Trained train(Model& model, Problem& problem, const TrainOptions& options,
              const Execution& execution, const TrainingHooks& hooks) {
  require_trainable(model, problem, options);
  if (auto* pinn = model.as<Pinn>()) return train_pinn(*pinn, problem, options, execution, hooks);
  return train_ude(dynamic_cast<Ude&>(model), problem, options, execution, hooks);
}

}  // namespace odeon
