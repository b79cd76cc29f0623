// Solves a plain torch function, and asks how the end depends on each sample of a measured input.
#include <odeon/core/solve/solve.h>
#include <torch/torch.h>

int main() try {
  using torch::Tensor;
  const auto tank = [](const Tensor& /*t*/, const Tensor& level, const std::vector<Tensor>& args) {
    const auto& leak = args[0];
    const auto& inflow = args[1];
    return inflow - leak * level;
  };
  const auto leak = torch::tensor(0.5);
  const auto hours = torch::arange(5, torch::kDouble);
  const auto inflow = torch::ones({5}, torch::dtype(torch::kDouble).requires_grad(true));
  const auto level = odeon::solve(tank, torch::zeros({1}, torch::kDouble), hours,
                                  {leak, odeon::Samples{hours, inflow, /*hold=*/true}});
  level[-1][0].backward();

  // What flows in during an hour leaks away for the hours that are left.
  const auto expected = (1 - (-leak.to(torch::kDouble)).exp()) / leak * (-leak * (3 - hours)).exp();
  fmt::print("largest error: {:.1e}\n",
             (inflow.grad() - expected).slice(0, 0, 4).abs().max().item<double>());
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
