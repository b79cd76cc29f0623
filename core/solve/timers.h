#pragma once

#include "odeon/core/solve/ode.h"

namespace odeon {

/// The timed events of an Ode, with a column for each of Triggers::timers.
class Timers {
 public:
  Timers(const Ode& ode, const Point& at);

  /// The first time of each that is later than `after`, or infinity.
  Tensor next(const Tensor& after) const;
  /// The time of each that is nearest to `time`.
  Tensor nearest(const Tensor& time) const;

 private:
  std::vector<Tensor> firsts_;
  std::vector<Tensor> periods_;  ///< Undefined for those that do not repeat.
  Tensor none_;
};

}  // namespace odeon
