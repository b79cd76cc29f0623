#pragma once

#include "odeon/core/odeint/odeint.h"

// What a recorded function holds in place of the tensors that depend on its time and its states.

namespace odeon::odeint {

/// A tensor of the same layout, whose values cannot be read.
Tensor stand_in_like(const Tensor& real);

/// Makes a stand-in an ordinary tensor, with the values of `real` and the gradient of `source`.
void fill_stand_in(const Tensor& stand_in, const Tensor& real, const Tensor& source);

bool has_hooks(const Tensor& stand_in);

/// Lets stand-ins require gradients where the real tensors would, since functions ask that before
/// they set a hook. Taking such a gradient throws.
class StandInGraph {
 public:
  explicit StandInGraph(const Parts& state);
  void join(const Tensor& result) const;

 private:
  Tensor root_;
};

}  // namespace odeon::odeint
