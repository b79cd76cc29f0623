#pragma once

#include <cstdint>
#include <memory>

#include "odeon/models/model.h"

namespace odeon {

enum class InitialCondition : uint8_t {
  Exact,  ///< y = y0 + s N(t), with s rising from 0 to 1 over the span.
  Soft,   ///< y = N(t), held near y0 by a term of the loss.
};

struct PinnNetworkOptions {
  MlpOptions layers{.hidden = {32, 32, 32}, .skip = false, .output_gain = 1};
  InitialCondition initial = InitialCondition::Exact;
};

/// A physics-informed network: one network from time to the states of one episode.
class Pinn : public Model {
 public:
  Pinn(const Problem& problem, const PinnNetworkOptions& options, int64_t seed = 0);

  /// Puts a module of the user's own, from one input to the states, in place of the layers.
  void use_layers(const OwnLayers& layers) {
    network_ = replace_module("pinn", std::make_shared<Mlp>(*network_, layers));
    network_->register_buffer("span", span_);
  }
  /// Scales the network by each state's usual value, spread and rate of change.
  void scale(const Tensor& centre, const Tensor& spread, const Tensor& rate);

  /// From `time`, `[batch, 1]`, and the initial states, to the states, `[batch, states]`.
  Tensor forward(const Tensor& time, const Tensor& initial) const;
  /// Throws InputError for a time outside the span that the network is trained on.
  Solution predict(const std::shared_ptr<const Timeline>& timeline,
                   const Execution& execution) const override;

  double start() const { return span_[0].item<double>(); }
  double end() const { return span_[1].item<double>(); }
  InitialCondition initial_condition() const { return initial_; }

 private:
  InitialCondition initial_;
  std::shared_ptr<Mlp> network_;
  Tensor span_;
};

}  // namespace odeon
