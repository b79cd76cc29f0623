#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "odeon/core/compile/scan.h"
#include "odeon/core/solve/step_control.h"
#include "odeon/core/solve/system_step.h"

namespace odeon {

/// Solves a system for many episodes at once, and differentiates the result.
///
/// Steps land on every switch, and on every wanted time unless there is dense output. Adaptive
/// steps are first chosen without gradients; where gradients are wanted, the same steps are then
/// taken again as fixed ones. Results are on the device of `initial`, or else of `fitted`. Copies
/// share their kernels.
class Solver final : public Integrator {
 public:
  Solver(std::shared_ptr<const System> system, Networks networks, SolverOptions options,
         Execution execution, std::shared_ptr<const Timeline> timeline);

  std::shared_ptr<const Integrator> on(std::shared_ptr<const Timeline> timeline,
                                       const SquaredLoss& expected) const override;
  const Sampler& sampler() const override { return *sampler_; }
  at::Device device() const override;
  void sensitivities(const Tensor& fitted, const SensitivityConsumer& consumer) const override;

  Solution solve(const Tensor& fitted) const override { return solve(fitted, {}); }
  /// At the starts of the `fit` bindings.
  Solution solve() const { return solve(sampler_->fitted_starts()); }
  /// From `initial`, `[episodes, states]`, instead of the bound initial states. Autograd reaches
  /// it.
  Solution solve(Tensor fitted, Tensor initial) const;

 private:
  struct Shared;
  struct Plan {
    Solution solution;  ///< With states, if choosing the steps gave them.
    std::shared_ptr<const Schedule> schedule;
  };

  Plan plan(const Tensor& initial, const Tensor& fitted, bool for_gradients) const;
  std::vector<Failure> find_failures(const Tensor& states) const;

  std::shared_ptr<Shared> shared_;
  std::shared_ptr<const Sampler> sampler_;
  SquaredLoss expected_;
  mutable std::vector<std::shared_ptr<const Stops>> stops_;
  mutable std::shared_ptr<const Schedule> fixed_schedule_;
};

}  // namespace odeon
