#include "odeon/core/solve/solver.h"

#include "odeon/core/system/system_ode.h"

namespace odeon {
namespace {

Tensor overridden(const Tensor& bound, const Tensor& starts) {
  return starts.defined() ? at::where(starts.isnan(), bound, starts) : bound;
}

}  // namespace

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

Task& Solver::task(bool lists_firings, std::optional<int64_t> most_steps) const {
  if (!task_) task_ = std::make_shared<Task>(episode_inputs_->trajectories());
  task_->lists_firings = lists_firings;
  task_->most_steps = most_steps;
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

Solution Solver::trial(const Tensor& fitted, const SquaredLoss& loss,
                       const TrialOptions& options) const {
  auto values = fitted;
  const auto initial = overridden(initial_for(values, {}), options.starts);
  return solver_->solve(task(false, options.most_steps), initial, values, loss);
}

int64_t Solver::sensitivities(const Tensor& fitted, const Tensor& starts,
                              const SensitivityConsumer& consumer) const {
  const at::NoGradGuard no_gradients;
  const auto initial = overridden(episode_inputs_->initial_states(fitted), starts);
  const auto of_initial = episode_inputs_->initial_jacobian(fitted);
  const auto& timeline = episode_inputs_->timeline();
  const auto steps_of = [&](const Solution& solution) {
    require_success(timeline, solution.failures);
    return solution.steps;
  };
  if (!starts.defined()) {
    const auto constant = initial.new_empty({initial.size(0), initial.size(1), 0});
    return steps_of(solver_->sensitivities(
        task(false), initial, of_initial.defined() ? of_initial : constant, fitted, consumer));
  }
  if (!of_initial.defined())
    return steps_of(solver_->sensitivities(task(false), initial, {}, fitted, consumer));

  // The states that stay bound pass their derivatives on to the fitted columns.
  const auto of_bound = of_initial * starts.isnan().unsqueeze(2);
  const auto owners = to_indices(timeline.episode_of_samples()).to(fitted.device());
  return steps_of(
      solver_->sensitivities(task(false), initial, {}, fitted, [&](const Sensitivities& block) {
        const auto jacobian = block.jacobian.clone();
        const auto unknowns = jacobian.size(2) - initial.size(1);
        jacobian.slice(2, unknowns - fitted.size(1), unknowns) +=
            at::bmm(jacobian.slice(2, unknowns),
                    of_bound.index_select(0, owners.index_select(0, block.results)));
        consumer({block.results, block.values, jacobian});
      }));
}

}  // namespace odeon
