#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "odeon/core/options/setting.h"

namespace odeon {

enum class GradientMethod : uint8_t {
  Backprop,  ///< Exactly the gradient of what the solver computed.
  Adjoint,   ///< The interpolating continuous adjoint, on the forward steps.
};

constexpr double kShareOfLongestStep = 0.01;

struct SolverOptions {
  /// `auto` is rk4 with a `step`; without, it is tsit5, or rodas4 for a node that proves stiff.
  std::string method = "auto";
  std::optional<double> step;  ///< The longest fixed step. Without it, steps adapt for each node.
  double rtol = 1e-8;          ///< Relative error per step; smaller costs steps.
  double atol = 1e-12;  ///< Absolute error per step. It shrinks with states that all stay below 1.
  std::optional<double> max_step;  ///< A hundredth of the episode by default.
  int64_t max_steps = 2'000'000;   ///< For one episode; it fails beyond that.
  GradientMethod gradient = GradientMethod::Backprop;
  Place place;

  /// For a trajectory that takes this long.
  double longest_step(double span) const {
    return step.value_or(max_step.value_or(span * kShareOfLongestStep));
  }
};

void read_options(const Setting& block, SolverOptions& options);
void validate(const SolverOptions& options);

}  // namespace odeon
