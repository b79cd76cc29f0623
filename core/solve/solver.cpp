#include "odeon/core/solve/solver.h"

#include "odeon/core/system/system_ode.h"

namespace odeon {

Solver::Solver(std::shared_ptr<const System> system, const Networks& networks,
               const SolverOptions& options, Execution execution,
               std::shared_ptr<const Timeline> timeline, FlowMap flow)
    : system_(std::move(system)),
      episode_inputs_(std::make_shared<const EpisodeInputs>(system_, std::move(timeline))) {
  if (execution.usual_batch == 0) execution.usual_batch = episode_inputs_->timeline().size();
  solver_ = std::make_shared<OdeSolver>(ode_of(system_, networks, std::move(flow)), options,
                                        std::move(execution));
}

std::shared_ptr<const Integrator> Solver::on(std::shared_ptr<const Timeline> timeline) const {
  const auto other = std::make_shared<Solver>(*this);
  other->episode_inputs_ = std::make_shared<const EpisodeInputs>(system_, std::move(timeline));
  other->task_.reset();
  return other;
}

Task& Solver::task(bool lists_firings) const {
  if (!task_) task_ = std::make_shared<Task>(episode_inputs_->trajectories());
  task_->lists_firings = lists_firings;
  return *task_;
}

Tensor Solver::initial_for(Tensor& fitted, const Tensor& initial) const {
  const auto episodes = episode_inputs_->timeline().size();
  const auto columns = system_->columns(System::Home::Fitted);
  require(fitted.sizes().equals({episodes, columns}), "the fitted values must be [{}, {}]",
          episodes, columns);
  const auto device = (initial.defined() ? initial : fitted).device();
  fitted = fitted.to(device, at::kDouble);
  const auto states = initial.defined() ? initial : episode_inputs_->initial_states(fitted);
  require(states.sizes().equals({episodes, system_->states()}),
          "the initial states must be [{}, {}]", episodes, system_->states());
  return states.to(device, at::kDouble);
}

Solution Solver::solve(Tensor fitted, Tensor initial) const {
  initial = initial_for(fitted, initial);
  return solver_->solve_and_check(task(true), initial, fitted);
}

Solution Solver::trial(const Tensor& fitted, const SquaredLoss& loss) const {
  auto values = fitted;
  const auto initial = initial_for(values, {});
  return solver_->solve(task(false), initial, values, loss);
}

void Solver::sensitivities(const Tensor& fitted, const SensitivityConsumer& consumer) const {
  const at::NoGradGuard no_gradients;
  const auto initial = episode_inputs_->initial_states(fitted);
  auto of_initial = episode_inputs_->initial_jacobian(fitted);
  if (!of_initial.defined()) of_initial = initial.new_empty({initial.size(0), initial.size(1), 0});
  require_success(episode_inputs_->timeline(),
                  solver_->sensitivities(task(false), initial, of_initial, fitted, consumer));
}

}  // namespace odeon
