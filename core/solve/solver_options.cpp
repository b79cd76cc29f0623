#include "odeon/core/solve/solver_options.h"

#include "odeon/core/solve/methods.h"

namespace odeon {

void read_options(const Setting& block, SolverOptions& options) {
  options.place = block.place();
  block["method"].read(options.method);
  block["step"].read(options.step);
  block["rtol"].read(options.rtol);
  block["atol"].read(options.atol);
  block["max_step"].read(options.max_step);
  block["max_steps"].read(options.max_steps);
  block["gradient"].read(options.gradient, {"backprop", "adjoint"});
}

void validate(const SolverOptions& options) {
  const auto& place = options.place;
  const bool stiff = options.method != "auto" && find_method(options.method, place).is_stiff();
  place.require(options.step.value_or(1) > 0, "solver.step must be positive, got {}",
                options.step.value_or(1));
  place.require(options.rtol >= 1e-14 && options.rtol < 1,
                "solver.rtol must be from 1e-14 to below 1, got {}", options.rtol);
  place.require(options.atol > 0, "solver.atol must be positive, got {}", options.atol);
  place.require(options.max_step.value_or(1) > 0, "solver.max_step must be positive, got {}",
                options.max_step.value_or(1));
  place.require(options.max_steps > 0 && options.max_steps <= 1'000'000'000,
                "solver.max_steps must be from 1 to 1e9, got {}", options.max_steps);
  place.require(!stiff || options.gradient == GradientMethod::Backprop,
                "the continuous adjoint needs an explicit method");
}

}  // namespace odeon
