#pragma once

#include <map>

#include "odeon/core/compile/scan.h"
#include "odeon/core/solve/planner.h"

namespace odeon {

/// Solves an Ode for a batch of trajectories, and differentiates the result.
///
/// A march chooses the steps and locates the events, without gradients. Where those are wanted, its
/// records are then replayed by a Scan. Fixed steps of a smooth equation are known without the
/// states, so they are chosen once and only replayed.
///
/// `initial` is float64 `[trajectories, states]` and `fitted` `[trajectories, fitted columns]`.
/// Results are on the device of `initial`. One solver serves one thread at a time.
class OdeSolver {
 public:
  OdeSolver(Ode ode, SolverOptions options, Execution execution);

  const Dynamics& dynamics() const { return planner_.dynamics(); }
  const Execution& execution() const { return execution_; }
  Planner& planner() { return planner_; }

  /// Autograd reaches `initial`, `fitted` and the Ode's weights, unless a trajectory fails.
  /// `loss` has the shape of the states, or is empty.
  Solution solve(Task& task, const Tensor& initial, const Tensor& fitted,
                 const SquaredLoss& loss = {});

  /// The same, and if the step is fixed and no gradient is taken, it is checked by `check_step`.
  Solution solve_and_check(Task& task, const Tensor& initial, const Tensor& fitted);

  /// The states in blocks, with their Jacobians as for Scan::sensitivities_from or, without
  /// `of_initial`, as for Scan::sensitivities. Gives the steps; if trajectories fail, only those.
  Solution sensitivities(Task& task, const Tensor& initial, const Tensor& of_initial,
                         const Tensor& fitted, const SensitivityConsumer& consumer);

  /// The replay's carry for one leg, after each step that its schedule asks for.
  Tensor replay(const Leg& leg, const Tensor& initial, const Tensor& fitted);

 private:
  const Scan& scan(bool is_stiff);
  Tensor initial_carry(const Leg& leg, const Tensor& initial) const;
  void score(const Plan& plan, const Tensor& initial, const Tensor& fitted, const SquaredLoss& loss,
             Solution& solution);
  std::vector<Failure> find_failures(const Trajectories& trajectories, const Tensor& states) const;

  Execution execution_;
  Planner planner_;
  std::map<bool, Scan> scans_;
};

}  // namespace odeon
