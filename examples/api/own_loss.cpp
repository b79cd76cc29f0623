// The solver as one layer of a larger model: an encoder picks a decay rate, and the loss asks for a
// given slope of the result, so training needs second derivatives through the solver.
#include <odeon/core/solve/solver.h>
#include <odeon/physics/equations/equations.h>
#include <torch/torch.h>

int main() try {
  using namespace odeon;
  const std::vector<Equations::Equation> decay{{"y", Formula("-rate * y")}};
  const auto system =
      std::make_shared<System>(SystemOptions{.physics = std::make_shared<Equations>(decay),
                                             .states = {{"y", 1.0}},
                                             .parameters = {{"rate", Fit{{1}}}}});
  const Solver solver(system, {}, {.step = 0.1}, {},
                      std::make_shared<Timeline>(Timeline::uniform(2, 0, Numbers{1})));

  torch::manual_seed(0);
  torch::nn::Linear encoder(1, 1);
  torch::optim::Adam optimizer(encoder->parameters(), 0.05);
  const auto wanted = torch::tensor({{0.5}, {0.25}});
  for (int step = 0; step < 300; ++step) {
    const auto initial = torch::ones({2, 1}, torch::requires_grad());
    const auto end = solver.solve(encoder(wanted.log()), initial).states;
    const auto slope = torch::autograd::grad({end.sum()}, {initial}, {}, true, true)[0];
    optimizer.zero_grad();
    torch::mse_loss(slope, wanted).backward();
    optimizer.step();
  }
  // The slope is exp(-rate), so the rate should be -log(wanted).
  fmt::print("largest error: {:.1e}\n",
             (encoder(wanted.log()) + wanted.log()).abs().max().item<double>());
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
