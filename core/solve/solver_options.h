#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "odeon/core/options/setting.h"
#include "odeon/core/tensor.h"

namespace odeon {

enum class GradientMethod : uint8_t {
  Backprop,  ///< Exactly the gradient of what the solver computed.
  Adjoint,   ///< The interpolating continuous adjoint, on the forward steps.
};

struct Point;

/// Gives the states a time `h` after `begin`; `end` has the same states and the later time and
/// inputs. Where it cannot, it gives NaN.
struct FlowMap {
  std::function<at::Tensor(const Point& begin, const Point& end, const at::Tensor& h)> advance;
  std::string refusal;  ///< What a NaN means.
};

struct SolverOptions {
  /// `auto` is rk4 with a `step`; without, it is tsit5, or rodas4 once the problem proves stiff.
  std::string method = "auto";
  std::optional<double> step;  ///< The longest fixed step. Without it, steps adapt for each node.
  double rtol = 1e-8;          ///< Relative error per step; smaller costs steps.
  double atol = 1e-12;  ///< Absolute error per step. It shrinks with states that all stay below 1.
  std::optional<double> max_step;  ///< A hundredth of the episode by default.
  int64_t max_steps = 2'000'000;   ///< For one episode; it fails beyond that.
  GradientMethod gradient = GradientMethod::Backprop;
  FlowMap flow;  ///< If set, it takes the fixed steps in place of the method.
  Place place;
};

void read_options(const Setting& block, SolverOptions& options);
void validate(const SolverOptions& options);

}  // namespace odeon
