#pragma once

#include <functional>

#include "odeon/core/solve/ode.h"

namespace odeon {

/// A Point of a hybrid system.
struct Moment {
  Point point;
  Tensor input_slopes;
  Tensor modes;  ///< One for each guard, and then Triggers::levels.

  Moment with_state(const Tensor& state) const {
    auto other = *this;
    other.point.state = state;
    return other;
  }
};

using MomentFunction = std::function<Tensor(const Moment&)>;

/// How `function` changes while time passes at `pace`, 0 or 1, and the state moves by `rate`.
Tensor rate_of_change(const MomentFunction& function, const Moment& at, const Tensor& rate,
                      double pace);

}  // namespace odeon
