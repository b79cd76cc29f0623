#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/compile/schedule.h"
#include "odeon/core/episodes/episode_inputs.h"
#include "odeon/core/solve/solution.h"

namespace odeon {

/// Names the nodes, the times and the causes.
std::string describe(const Timeline& timeline, const std::vector<Failure>& failures);
/// Throws that as a NumericalError, if any episode failed.
void require_success(const Timeline& timeline, const std::vector<Failure>& failures);

/// What a fit may change about one solve.
struct TrialOptions {
  /// `[episodes, states]`: initial states in place of the bound ones, except where they are NaN.
  Tensor starts;
  /// An episode fails after this many adaptive steps, so that a point that crawls costs little.
  std::optional<int64_t> most_steps;
};

/// Any way from fitted values to the states at a timeline's times, which data can be fitted
/// through.
class Integrator {
 public:
  virtual ~Integrator() = default;

  /// The same on other episodes or times, sharing what was compiled.
  virtual std::shared_ptr<const Integrator> on(std::shared_ptr<const Timeline> timeline) const = 0;
  virtual const EpisodeInputs& episode_inputs() const = 0;

  /// The solution at one point of a fit, where a poor one is no reason to check its steps. `fitted`
  /// is `[episodes, fitted columns]`. Autograd reaches it and the networks' weights, unless an
  /// episode fails. `loss` is on the states, or is empty. The results are on the device of
  /// `fitted`.
  virtual Solution trial(const Tensor& fitted, const SquaredLoss& loss,
                         const TrialOptions& options) const = 0;

  /// The states in blocks, with their Jacobians along the networks' weights and then their own
  /// episode's fitted columns and, if there are `starts`, its initial states. Gives the most steps
  /// that an episode took. Throws NumericalError if an episode fails.
  virtual int64_t sensitivities(const Tensor& fitted, const Tensor& starts,
                                const SensitivityConsumer& consumer) const = 0;
  /// Whether it heeds TrialOptions, and is quick enough to try many starts.
  virtual bool suits_search() const { return false; }
};

}  // namespace odeon
