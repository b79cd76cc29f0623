// Trains a PINN on a swing after a fault, from the physics alone.
#include <odeon/physics/swing/swing.h>
#include <odeon/trainers/train.h>

int main() {
  using namespace odeon;
  const Steps fault{.times = {0, 0.1, 0.2}, .values = {{2.1}, {0}, {2.1}}};
  Problem problem(
      {.physics = {.physics = std::make_shared<Swing>(), .parameters = {{"p_max", fault}}},
       .time = {.end = 2.0, .output = 0.001}});
  WindowedPinn model(problem);
  train(model, problem);

  const auto states = model.predict(problem.outputs, {}).states;
  const auto solved = Ude(problem).forward(problem.outputs);
  fmt::print("peak angle: {:.6f}\n", states.select(1, 0).max().item<double>());
  fmt::print("largest error: {:.1e}\n", (states - solved).abs().max().item<double>());
}
