#pragma once

#include <variant>

#include "odeon/core/solve/ode_solver.h"

namespace odeon {

/// An input that was sampled in time.
struct Samples {
  Tensor times;       ///< `[K]`, increasing, and covering the times of the solution.
  Tensor values;      ///< `[K]`, or `[batch, K]` if each row has its own.
  bool hold = false;  ///< Each value lasts until the next; otherwise they are joined by lines.
};

/// A tensor is a number or a vector that all rows share or, with two dimensions, `[batch, size]`.
using Argument = std::variant<Tensor, Samples>;

/// dy/dt, like `y` `[batch, states]`. `t` is `[batch, 1]`, each tensor of `args` is `[batch,
/// size]`, and each of its Samples is `[batch, 1]`, at that time. All are float64.
using Derivative =
    std::function<Tensor(const Tensor& t, const Tensor& y, const std::vector<Tensor>& args)>;

struct SolveOptions {
  SolverOptions solver;
  Execution execution;
  /// The trainable tensors that the function captures, such as a module's `parameters()`. If it
  /// captures others, it runs eagerly.
  std::vector<Tensor> parameters;
  std::vector<Tensor> buffers;  ///< Other tensors that it captures, and that may change.
};

/// Solves dy/dt = f(t, y, args) many times, and traces f only once for each shape of its arguments.
class FunctionSolver {
 public:
  explicit FunctionSolver(Derivative f, SolveOptions options = {})
      : f_(std::move(f)), options_(std::move(options)) {}

  /// The states at `times`, which ascend: `[times, batch, states]` for a `y0` of
  /// `[batch, states]`, or `[times, states]` for one of `[states]`. `y0` is the state at
  /// `times[0]`, and the result has its type and device.
  ///
  /// Autograd reaches `y0`, `times`, the tensors and sampled values of `args`, and the parameters.
  /// Throws InputError for wrong shapes, and NumericalError, naming the row, if one fails.
  Tensor operator()(const Tensor& y0, const Tensor& times, const std::vector<Argument>& args = {});

 private:
  Derivative f_;
  SolveOptions options_;
  std::map<std::vector<int64_t>, OdeSolver> solvers_;
};

/// The same, for one call.
inline Tensor solve(Derivative f, const Tensor& y0, const Tensor& times,
                    const std::vector<Argument>& args = {}, SolveOptions options = {}) {
  return FunctionSolver(std::move(f), std::move(options))(y0, times, args);
}

}  // namespace odeon
