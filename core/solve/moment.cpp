#include "odeon/core/solve/moment.h"

namespace odeon {

Tensor rate_of_change(const MomentFunction& function, const Moment& at, const Tensor& rate,
                      double pace) {
  const auto& point = at.point;
  const Variable moving(at::cat({point.time, point.state, point.inputs}, 1));
  const auto parts = moving.value().split_with_sizes({1, rate.size(1), point.inputs.size(1)}, 1);
  return moving.derivative(
      function(
          {{parts[0], parts[1], point.fitted, point.fixed, parts[2]}, at.input_slopes, at.modes}),
      at::cat({at::full_like(point.time, pace), rate, pace * at.input_slopes}, 1));
}

}  // namespace odeon
