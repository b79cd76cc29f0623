#pragma once

#include <string>
#include <vector>

#include "odeon/core/error.h"

namespace odeon {

/// A one-step method as a table. Stage i is evaluated at `t + c[i] h` and `y + sum_j a[i][j] k[j]`,
/// and the step gives `y + sum_i b[i] k[i]`.
///
/// For a Runge-Kutta method, k[i] = h f. For a Rosenbrock method, with J = df/dy,
/// (I - gamma h J) k[i] = gamma (h f + sum_j coupling[i][j] k[j] + drift[i] h^2 df/dt).
struct Method {
  using Row = std::vector<double>;

  std::string name;
  int order;
  Row c;
  std::vector<Row> a;
  Row b;
  Row error;  ///< Weights of the embedded error estimate. Without one, steps are doubled.
  /// For dense output at a fraction s of the step: the cubic through both ends with the first and
  /// the last k as slopes, plus s^2 (1 - s)^2 times this sum of the k. Empty if there is none.
  Row bulge;
  double gamma = 0;
  std::vector<Row> coupling;
  Row drift;

  /// The power of h in the estimated error.
  int error_order() const { return error.empty() ? order + 1 : order; }
  bool is_stiff() const { return gamma != 0; }
};

/// A new method joins this list, and with it the solver, the compiler, export and the tests.
const std::vector<Method>& methods();
const Method& find_method(const std::string& name, const Place& place = {});

}  // namespace odeon
