#include "odeon/models/pinn.h"

namespace odeon {

Pinn::Pinn(const Problem& problem, const PinnNetworkOptions& options, int64_t seed)
    : Model(problem, seed),
      initial_(options.initial),
      network_(register_module("pinn", std::make_shared<Mlp>(1, system()->states(), options.layers,
                                                             make_generator(seed, 1)))) {
  const auto& physics = system()->options();
  physics.place.require(
      problem.outputs->size() == 1,
      "one network can follow one episode of one node, and there are {}; use train.windows: auto",
      problem.outputs->size());
  if (options.layers.activation == Activation::Relu) {
    warn(
        "ReLU is not smooth: the network's derivative is piecewise constant, so it cannot satisfy "
        "a differential equation closely; use tanh");
  }
  const auto& episode = problem.outputs->episodes[0];
  physics.place.require(episode.end > episode.start, "a PINN needs time.end to follow time.start");
  span_ = network_->register_buffer("span", to_tensor(Numbers{episode.start, episode.end}));
  network_->scale_inputs(span_.mean(), span_.diff() / 2);
}

void Pinn::scale(const Tensor& centre, const Tensor& spread, const Tensor& rate) {
  // Time counts in units of the fastest change, or the network starts far too smooth.
  network_->scale_inputs(
      span_.mean(), (spread / rate).min().clamp((end() - start()) / 40, (end() - start()) / 2));
  network_->scale_outputs(initial_ == InitialCondition::Exact ? at::zeros_like(centre) : centre,
                          spread);
}

Tensor Pinn::forward(const Tensor& time, const Tensor& initial) const {
  const auto free = network_->forward(time);
  return initial_ == InitialCondition::Soft
             ? free
             : initial + (time - span_[0]) / (span_[1] - span_[0]) * free;
}

Solution Pinn::predict(const std::shared_ptr<const Timeline>& timeline,
                       const Execution& /*execution*/) const {
  const double first = start();
  const double last = end();
  for (const double time : timeline->times) {
    require(time >= first && time <= last,
            "the PINN knows t = {} to {}, not t = {}; train it again for that", first, last, time);
  }
  return {forward(to_tensor(timeline->times, {-1, 1}).to(device()),
                  EpisodeInputs(system(), timeline).initial_states(fitted(*timeline)))};
}

}  // namespace odeon
