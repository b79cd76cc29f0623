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

/// How firmly to hold weights at their start, for the most probable fit. The noise is taken to be
/// the rough part of the residuals, so this vanishes for exact data, and never holds a poor fit.
double noise_decay(const NormalEquations& equations);

/// Linearised standard errors of the variables after `weights`, with the noise and its
/// persistence estimated from the residuals.
/// Infinite for a variable that others can stand in for.
std::vector<double> standard_errors(const NormalEquations& equations, int64_t weights);

}  // namespace odeon
