#pragma once

#include <memory>
#include <optional>

#include "odeon/core/compile/scan.h"
#include "odeon/core/episodes/integrator.h"
#include "odeon/core/solve/breaks.h"
#include "odeon/models/windowed_pinn.h"

namespace odeon {

/// Trains a windowed PINN on the physics alone, one window after another.
///
/// A window's output layer minimises the residual at Chebyshev points, by Gauss-Newton steps. It
/// ends at the next switch or sooner: it shrinks until the residual, times its length, is below
/// `tolerance` relative to the states. Since the weights are a function of the fitted values, data
/// can be fitted through all the windows at once, with the physics as an exact constraint.
class WindowSolver final : public Integrator {
 public:
  WindowSolver(const WindowedPinn& model, double tolerance, const Execution& execution,
               std::shared_ptr<const Timeline> timeline);

  std::shared_ptr<const Integrator> on(std::shared_ptr<const Timeline> timeline) const override;
  const EpisodeInputs& episode_inputs() const override { return *episode_inputs_; }
  Solution trial(const Tensor& fitted, const SquaredLoss& loss,
                 const TrialOptions& options) const override;
  int64_t sensitivities(const Tensor& fitted, const Tensor& starts,
                        const SensitivityConsumer& consumer) const override;

  struct Marched {
    Windows windows;
    /// For each window: the Gauss-Newton steps so far, and its mean squared relative residual.
    std::vector<std::pair<int64_t, double>> history;
    int64_t iterations = 0;
    std::optional<Failure> failure;
    Tensor jacobian;  ///< `[times, states, columns]`, if it was asked for.
  };
  /// Calls `receive` for each episode in turn.
  void march(const Tensor& fitted, bool with_jacobian,
             const std::function<void(int64_t episode, Marched&)>& receive) const;

 private:
  struct Shared;
  class March;

  std::shared_ptr<const Shared> shared_;
  std::shared_ptr<const EpisodeInputs> episode_inputs_;
};

}  // namespace odeon
