#pragma once

#include <vector>

#include "odeon/core/tensor.h"

namespace odeon {

/// A least-squares loss in its coefficients: `at_zero - 2 target.c + c' gram c`.
struct QuadraticLoss {
  Tensor gram;
  Tensor target;
  double at_zero;
  int64_t samples;
};

struct SparseFit {
  std::vector<bool> kept;
  Tensor coefficients;  ///< 0 where not kept.
  double loss;
};

/// Finds few coefficients that explain much, by an information criterion: each costs its entry of
/// `costs`, about 1 for a plain term and 0 for one that must stay. A loss below `floor` times
/// `at_zero` counts as exact. The search adds, drops and swaps terms until none of that helps.
SparseFit fit_sparsely(const QuadraticLoss& loss, const std::vector<double>& costs, double floor);

}  // namespace odeon
