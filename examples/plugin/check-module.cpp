// Solves the module on compiled kernels, and compares the result with a closed form.
#include <odeon/core/registry.h>
#include <odeon/core/solve/solver.h>

#include <cmath>

int main(int /*count*/, char** arguments) {
  using namespace odeon;
  const auto physics = load_plugin(arguments[1])(Setting::parse(""));
  const auto system =
      std::make_shared<System>(SystemOptions{.physics = physics, .parameters = {{"heat", 2.0}}});
  const auto times = std::make_shared<Timeline>(Timeline::uniform(1, 0, Numbers{400}));
  const auto found = Solver(system, {}, {}, {Backend::Fused}, times).solve().states.item<double>();

  // After one time constant, 80 / 0.2 seconds, under steady heat.
  const double expected = 25 + 2 / 0.2 * (1 - std::exp(-1));
  fmt::print("found {}, expected {}\n", found, expected);
  return std::abs(found - expected) < 1e-6 ? 0 : 1;
}
