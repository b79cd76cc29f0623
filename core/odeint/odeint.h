#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/tensor.h"

/// `odeint` as torchdiffeq defines it: any torch function, on states of any shape and type.
namespace odeon::odeint {

/// The tensors of a state, which is a tuple of them.
using Parts = std::vector<Tensor>;
/// dy/dt. `t` has no dimensions, and the type of `y`.
using Function = std::function<Parts(const Tensor& t, const Parts& y)>;

/// The names and their meanings are torchdiffeq's; docs/odeint.md lists them.
struct Options {
  std::string method = "dopri5";
  double rtol = 1e-7;
  double atol = 1e-9;

  // For fixed steps:
  std::optional<double> step_size;
  Tensor grid;            ///< In place of `step_size`: all times at which steps begin or end.
  bool is_cubic = false;  ///< Results between the steps; otherwise they lie on lines.

  // For adaptive steps:
  std::optional<double> max_step;
  std::optional<int64_t> max_num_steps;  ///< From one result to the next.
  /// What only the eager solver has.
  struct Control {
    std::optional<double> first_step;
    double min_step = 0;
    double safety = 0.9;
    double ifactor = 10;         ///< The most that a step grows,
    double dfactor = 0.2;        ///< and shrinks.
    std::vector<double> step_t;  ///< Steps end at these times.
    std::vector<double> jump_t;  ///< At these too, and the function jumps there.
    bool operator==(const Control&) const = default;
  } control;
};

/// Asks for gradients in constant memory, along `parameters` and no other captured tensors.
struct Adjoint {
  Options options;           ///< Of the solve backwards.
  bool is_seminorm = false;  ///< Its steps ignore the error of the parameters' gradients.
  std::vector<Tensor> parameters;
};

struct Result {
  Parts states;          ///< For each part, `[times, ...]`.
  std::string obstacle;  ///< Why the function could not be compiled, if that was tried.
};

/// Whether the method takes fixed steps. Throws InputError for an unknown one.
bool has_fixed_steps(const std::string& method);

/// Solves dy/dt = f(t, y) from y0 at `times[0]`; the times rise or fall. Autograd reaches `y0`,
/// `times` and whatever `f` captures, any number of times.
///
/// Each call evaluates `f` once and notes its operators, so whatever `f` reads is read anew.
/// Kernels are kept for the whole process, by those operators. Any thread may call this.
///
/// Throws InputError and NumericalError.
Result solve(const Function& f, const Parts& y0, const Tensor& times, const Options& options = {},
             const std::optional<Adjoint>& adjoint = {});

}  // namespace odeon::odeint
