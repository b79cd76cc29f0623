#pragma once

#include <string>
#include <vector>

#include "odeon/core/error.h"

namespace odeon {

/// A one-step method as a table. Stage i is evaluated at `t + c[i] h` and
/// `y + h sum_j a[i][j] k[j]`, and the step gives `y + h sum_i b[i] k[i]`.
///
/// For a Runge-Kutta method, k[i] = f. For a Rosenbrock method, with J = df/dy,
/// (I - gamma h J) k[i] = gamma (f + sum_j coupling[i][j] k[j] + drift[i] h df/dt).
struct Method {
  using Row = std::vector<double>;

  std::string name;
  int order;
  Row c;
  std::vector<Row> a;
  Row b;
  Row error;  ///< Weights of the embedded error estimate. Without one, steps are doubled.
  std::vector<Row>
      bends;  ///< For dense output: the weights of the k in each of Interpolant::bends.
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
