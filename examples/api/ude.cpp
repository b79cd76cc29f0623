// Learns a pendulum's friction, with a network of the program's own.
#include <odeon/physics/equations/equations.h>
#include <odeon/trainers/train.h>
#include <torch/nn.h>

int main() try {
  using namespace odeon;
  const std::vector<Equations::Equation> pendulum{{"angle", Formula("speed")},
                                                  {"speed", Formula("-sin(angle) - friction")}};
  ProblemOptions options{.physics = {.physics = std::make_shared<Equations>(pendulum),
                                     .states = {{"angle", 2.0}, {"speed", 0.0}},
                                     .parameters = {{"friction", Network{.inputs = {"speed"}}}}},
                         .time = {.end = 10.0, .output = 0.1},
                         .solver = {.step = 0.05}};
  auto truth = options.physics;
  truth.parameters = {{"friction", Formula("0.1 * speed * abs(speed)")}};
  options.data.simulate = {.physics = truth};

  Problem problem(options);
  Ude model(problem);
  torch::manual_seed(0);
  model.use_network("friction", torch::nn::Sequential(torch::nn::Linear(1, 8), torch::nn::SiLU(),
                                                      torch::nn::Linear(8, 1)));
  train(model, problem, {.target_rmse = 1e-4}, {Backend::Fused});

  const auto error = model.forward(problem.outputs) - problem.true_states;
  fmt::print("largest error: {:.1e}\n", error.abs().max().item<double>());
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
