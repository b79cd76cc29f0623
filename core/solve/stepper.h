#pragma once

#include <functional>

#include "odeon/core/solve/iteration_matrix.h"
#include "odeon/core/solve/methods.h"
#include "odeon/core/tensor.h"

namespace odeon {

/// dy/dt at `t + fraction * h`. `fraction` is `[batch, 1]`; the others are `[batch, states]`.
using Rate = std::function<Tensor(const Tensor& fraction, const Tensor& state)>;

/// Dense output: at a fraction s of a step, y = begin + h s (slope + (1 - s) sum_j bends[j] s^j).
struct Interpolant {
  Tensor begin;
  Tensor h;
  Tensor slope;  ///< The mean over the step.
  std::vector<Tensor> bends;

  Tensor operator()(const Tensor& fraction) const;
};

/// The cubic between two states with these rates.
Interpolant hermite_cubic(const Tensor& begin, const Tensor& end, const Tensor& h,
                          const Tensor& begin_rate, const Tensor& end_rate);

/// What a step gives beside the state.
struct StepNeeds {
  /// A method without an estimate of its own takes the step whole and in halves, and extrapolates.
  bool error = false;
  bool interpolant = false;
};

struct StepResult {
  Tensor state;
  Tensor first_rate;
  Interpolant interpolant;
  Tensor error;  ///< With an interpolant, of that too.
  /// How the rates and then the states of two stages at one time differ. Undefined without such.
  Tensor stage_gaps;
};

/// `[batch, 1]`: about the size of the largest eigenvalue (Hairer and Wanner, section IV.2).
Tensor largest_eigenvalue(const Tensor& stage_gaps);

/// One step of size `h`, `[batch, 1]`, which may be zero. `sparsity` is for a stiff method; in its
/// algebraic rows, `rate` gives what is kept at zero.
StepResult take_step(const Method& method, const Rate& rate, const Tensor& state, const Tensor& h,
                     StepNeeds needs = {}, const Sparsity* sparsity = nullptr);

/// The rate with which a step from `begin` to `end` has the gradient of the continuous adjoint: the
/// equation linearised about a cubic through both, which the reverse pass integrates backwards.
Rate linearised_along(const Rate& rate, const Tensor& begin, const Tensor& end, const Tensor& h);

/// `value`, with the gradient of `source`.
inline Tensor with_gradient_of(const Tensor& source, const Tensor& value) {
  return value.detach() + (source - source.detach());
}

}  // namespace odeon
