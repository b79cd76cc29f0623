#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "odeon/core/compile/scan.h"
#include "odeon/core/solve/step_control.h"
#include "odeon/core/solve/system_step.h"

namespace odeon {

struct Solution {
  Tensor states;  ///< `[times, states]`, with the episodes' times laid end to end.
  std::vector<Failure> failures;
  const Method* method = nullptr;
  int64_t steps = 0;  ///< The most that one episode took.
};

/// Names the nodes, the times and the causes.
std::string describe(const Timeline& timeline, const std::vector<Failure>& failures);
/// Throws that as a NumericalError, if any episode failed.
void require_success(const Timeline& timeline, const std::vector<Failure>& failures);

/// Solves a system for many episodes at once, and differentiates the result.
///
/// Steps land on every wanted time and every switch. Adaptive steps are first chosen without
/// gradients; where gradients are wanted, the same steps are then taken again as fixed ones.
/// Copies share their kernels.
class Solver {
 public:
  Solver(std::shared_ptr<const System> system, Networks networks, SolverOptions options,
         Execution execution, std::shared_ptr<const Timeline> timeline);

  /// The same solver on other episodes or times.
  Solver on(std::shared_ptr<const Timeline> timeline) const;

  /// With `[episodes, fitted columns]`, or else the starts of the `fit` bindings. Autograd reaches
  /// `fitted` and the networks' parameters, unless an episode fails. `initial`, if given, replaces
  /// the bound initial states and is reached too.
  Solution solve(Tensor fitted = {}, Tensor initial = {}) const;

  /// The states in blocks, with their Jacobians along the networks' parameters and then their own
  /// episode's fitted columns. Throws NumericalError if an episode fails.
  void sensitivities(const Tensor& fitted, const SensitivityConsumer& consumer) const;

  const Sampler& sampler() const { return *sampler_; }

 private:
  struct Shared;
  struct Plan {
    Solution solution;  ///< With states, if choosing the steps gave them.
    std::shared_ptr<const Schedule> schedule;
  };

  Plan plan(const Tensor& initial, const Tensor& fitted, bool for_gradients) const;
  std::vector<Failure> find_failures(const Tensor& states) const;
  Tensor initial_jacobian(const Tensor& fitted) const;

  std::shared_ptr<Shared> shared_;
  std::shared_ptr<const Sampler> sampler_;
  mutable std::vector<std::shared_ptr<const Stops>> stops_;
  mutable std::shared_ptr<const Schedule> fixed_schedule_;
};

}  // namespace odeon
