#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "odeon/models/model.h"

namespace odeon {

struct SurrogateOptions {
  MlpOptions layers{.hidden = {20, 20}, .skip = true, .output_gain = 0.1};
  std::optional<double> horizon;  ///< The longest step that the network takes. It must be given.
  Place place;
};

/// The flow of a system over a short time s, for all states and parameters in its `range` bindings:
///
///     y(s) = y0 + s f(y0) + s^2 N(s, y0, parameters)
class FlowNetwork : public torch::nn::Module {
 public:
  /// Throws InputError unless every state has a range and the physics is known and free of time.
  FlowNetwork(std::shared_ptr<const System> system, const SurrogateOptions& options, int64_t seed);

  const std::shared_ptr<const System>& system() const { return system_; }
  double horizon() const { return horizon_; }
  /// The ranges: those of the states, in their order, then those of parameters.
  const std::vector<const Definition*>& axes() const { return axes_; }
  /// From the unit cube to values of the axes, laid side by side.
  Tensor from_unit(const Tensor& shares) const { return low_ + (high_ - low_) * shares; }
  /// `[batch, 1]`: whether all values lie in their ranges.
  Tensor covers(const Tensor& values) const;

  /// The point of its own system at which the axes have these values.
  Point point(const Tensor& values) const;
  Tensor forward(const Tensor& s, const Tensor& values) const;

  std::shared_ptr<Mlp> network;

 private:
  std::shared_ptr<const System> system_;
  double horizon_;
  std::vector<const Definition*> axes_;
  Tensor low_;
  Tensor high_;
  Tensor fixed_;
  std::vector<int64_t> periodic_;
};

/// A flow network, chained to solve a problem with the same physics: any initial states and any
/// sequence of `steps` within its ranges, for any time. An episode that leaves them fails.
class Surrogate : public Model {
 public:
  /// `domain` is the system with the `range` bindings; it is the problem's own for training.
  Surrogate(const Problem& problem, std::shared_ptr<const System> domain,
            const SurrogateOptions& options, int64_t seed = 0);

  FlowNetwork& flow() const { return *flow_; }
  /// The network as the steps of `system`, which must be the physics that it learned.
  FlowMap flow_map(const std::shared_ptr<const System>& system) const;
  /// Steps as long as its horizon.
  SolverOptions solver_options() const {
    return {.step = flow_->horizon(), .place = system()->options().place};
  }

  Solution predict(const std::shared_ptr<const Timeline>& timeline,
                   const Execution& execution) const override;

 private:
  std::shared_ptr<FlowNetwork> flow_;
};

}  // namespace odeon
