#pragma once

#include <memory>

#include "odeon/core/episodes/integrator.h"
#include "odeon/core/solve/ode_solver.h"

namespace odeon {

/// Solves a System for the episodes of a timeline, and differentiates the result: OdeSolver, for
/// bound physics.
///
/// Results are on the device of `initial`, or else of `fitted`. Copies share their kernels.
class Solver final : public Integrator {
 public:
  /// With `flow`, that takes the fixed steps in place of a method.
  Solver(std::shared_ptr<const System> system, const Networks& networks,
         const SolverOptions& options, Execution execution,
         std::shared_ptr<const Timeline> timeline, FlowMap flow = {});

  std::shared_ptr<const Integrator> on(std::shared_ptr<const Timeline> timeline) const override;
  const EpisodeInputs& episode_inputs() const override { return *episode_inputs_; }
  Solution trial(const Tensor& fitted, const SquaredLoss& loss,
                 const TrialOptions& options) const override;
  int64_t sensitivities(const Tensor& fitted, const Tensor& starts,
                        const SensitivityConsumer& consumer) const override;
  bool suits_search() const override { return true; }

  /// `fitted` is `[episodes, fitted columns]`. If given, `initial`, `[episodes, states]`, replaces
  /// the bound initial states. Autograd reaches both, and the networks' weights. If it has
  /// nothing to reach, a fixed step is checked.
  Solution solve(Tensor fitted, Tensor initial = {}) const;
  /// At the starts of the `fit` bindings.
  Solution solve() const { return solve(episode_inputs_->fitted_starts()); }

 private:
  /// Checks both, and makes `fitted` float64 on the device of the result.
  Tensor initial_for(Tensor& fitted, const Tensor& initial) const;
  Task& task(bool lists_firings, std::optional<int64_t> most_steps = {}) const;

  std::shared_ptr<const System> system_;
  std::shared_ptr<const EpisodeInputs> episode_inputs_;
  std::shared_ptr<OdeSolver> solver_;
  mutable std::shared_ptr<Task> task_;
};

}  // namespace odeon
