#include "odeon/trainers/train.h"

#include <algorithm>

namespace odeon {

void require_trainable(const Model& model, const Problem& problem, const TrainOptions& options) {
  validate(options);
  options.place.require(!model.trainable().empty() || model.as<WindowedPinn>() != nullptr,
                        "there is nothing to train: bind something with 'fit' or 'network'");
  const auto& physics = problem.system->options();
  physics.place.require(model.as<Ude>() != nullptr || physics.is_smooth(),
                        "a PINN cannot follow limits or events; use train.method: ude");
  if (model.as<Ude>() == nullptr) problem.system->require_no_algebraic("a PINN");
  const bool has_unknowns = !model.terms().empty() || !model.fits().empty();
  options.place.require(
      !has_unknowns || std::ranges::contains(problem.observations.roles, Role::Train),
      "'fit' and 'network' need observations to train on: give data.observe or data.simulate");
}

Trained train(Model& model, Problem& problem, const TrainOptions& options,
              const Execution& execution, const TrainingHooks& hooks) {
  require_trainable(model, problem, options);
  auto own = execution;
  if (!model.device().is_cpu()) {
    own.gpu = execution.gpu_for(model.device());
    own.gpu->only_where_faster = false;
  }
  // Each method sets up on the CPU, and moves the model for its iterations.
  const ModelVisit on_cpu(model, at::kCPU);
  if (auto* pinn = model.as<Pinn>())
    return train_single_network(*pinn, problem, options, own, hooks);
  // Windows follow each other, and each has a few dozen points: no work for a GPU.
  if (auto* pinn = model.as<WindowedPinn>())
    return train_windows(*pinn, problem, options, own.without_gpu(), hooks);
  if (auto* surrogate = model.as<Surrogate>())
    return train_surrogate(*surrogate, options, own, hooks);
  return fit_data(model,
                  dynamic_cast<Ude&>(model).solver(problem.outputs, own.in(options.precision)),
                  problem, options, own, hooks);
}

}  // namespace odeon
