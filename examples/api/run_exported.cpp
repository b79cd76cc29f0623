// Runs an exported model with LibTorch alone: run_exported run/model.pt
#include <torch/script.h>

#include <iostream>

int main(int /*count*/, char** arguments) {
  auto model = torch::jit::load(arguments[1]);
  std::cout << model.forward({torch::linspace(0, 2, 3, torch::kDouble)}).toTensor()[0] << '\n';
}
