#pragma once

#include <functional>

#include "odeon/core/solve/methods.h"
#include "odeon/core/tensor.h"

namespace odeon {

/// dy/dt at `t + fraction * h`. `fraction` is `[batch, 1]`; the others are `[batch, states]`.
using Rate = std::function<Tensor(const Tensor& fraction, const Tensor& state)>;

struct StepResult {
  Tensor state;
  Tensor error;
  /// `[batch, 2]`: their quotient estimates (h times the largest eigenvalue)^2. Zero if unknown.
  Tensor stiffness;
  /// `[batch, 3 states]`: the first k, the last k and the bulge. Undefined without dense output.
  Tensor dense;
};

/// The cubic between two values, with slopes per whole step.
template <class Value>
struct HermiteCubic {
  Value begin, end, begin_slope, end_slope;

  Value operator()(const Value& fraction) const {
    const auto bend =
        (1 - 2 * fraction) * (end - begin) + (fraction - 1) * begin_slope + fraction * end_slope;
    return begin + fraction * (end - begin + (fraction - 1) * bend);
  }
};

/// One step of size `h`, `[batch, 1]`, which may be zero. Only `state` is set.
StepResult plain_step(const Method& method, const Rate& rate, const Tensor& state, const Tensor& h);

/// The same with an error estimate. A method without one of its own takes the step whole and in
/// halves, and extrapolates from the two.
StepResult estimated_step(const Method& method, const Rate& rate, const Tensor& state,
                          const Tensor& h);

/// The value of `step`, with the gradient of the continuous adjoint: the equation linearised about
/// a cubic interpolant of the solution, which the reverse pass then integrates backwards.
Tensor with_continuous_adjoint(const std::function<Tensor(const Rate&, const Tensor&)>& step,
                               const Rate& rate, const Tensor& state, const Tensor& h);

}  // namespace odeon
