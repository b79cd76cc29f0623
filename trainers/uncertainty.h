#pragma once

#include <vector>

#include "odeon/trainers/loss.h"

namespace odeon {

/// The Cholesky factor of `matrix + damping I`.
class DampedSystem {
 public:
  DampedSystem(const Tensor& matrix, double damping);
  bool is_positive_definite() const { return factor_.defined(); }
  Tensor solve(const Tensor& b) const;

 private:
  Tensor factor_;
};

/// The weight decay that makes the fit most probable, if weights are about 1 in size and the noise
/// is what a linearised fit would leave. It vanishes for exact data. `weights` come first among the
/// variables.
double noise_decay(const NormalEquations& equations, const Tensor& weights);

/// Linearised standard errors of the variables after `weights`, with the noise estimated from the
/// residuals. Infinite for a variable that others can stand in for.
std::vector<double> standard_errors(const NormalEquations& equations, const Tensor& weights);

}  // namespace odeon
