#include "odeon/core/odeint/odeint.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "odeon/core/compile/graph.h"
#include "odeon/core/odeint/compiled_solve.h"
#include "odeon/core/odeint/continuous_adjoint.h"
#include "odeon/core/odeint/cost_model.h"
#include "odeon/core/odeint/direction.h"
#include "odeon/core/odeint/eager_solve.h"
#include "odeon/core/odeint/named_methods.h"
#include "odeon/core/odeint/parts.h"

namespace odeon::odeint {
namespace {

void validate_options(const Options& options) {
  method_named(options.method);
  require(options.rtol >= 0 && options.atol >= 0 && options.rtol + options.atol > 0,
          "rtol and atol cannot be negative or both zero, got {} and {}", options.rtol,
          options.atol);
  const auto& control = options.control;
  for (const auto& [name, value] :
       {std::pair("step_size", options.step_size), std::pair("max_step", options.max_step),
        std::pair("first_step", control.first_step)})
    require(value.value_or(1) > 0, "{} must be positive, got {}", name, value.value_or(1));
  require(options.max_num_steps.value_or(1) > 0, "max_num_steps must be positive");
  require(control.safety > 0 && control.safety <= 1 && control.ifactor >= 1 &&
              control.dfactor > 0 && control.dfactor < 1,
          "safety and dfactor must be between 0 and 1, and ifactor at least 1");
  require(!options.step_size || !options.grid.defined(),
          "give step_size or grid_constructor, not both");
}

/// Gives whether they fall.
bool validate_times(const Tensor& times, std::string_view name) {
  require(times.dim() == 1 && times.numel() > 0 && times.is_floating_point(),
          "{} must be a vector of floating point, with at least one time", name);
  const auto values = numbers_in(times);
  const bool falls = values.back() < values.front();
  for (size_t i = 0; i < values.size(); ++i) {
    require(std::isfinite(values[i]), "{} must be finite, got {}", name, values[i]);
    if (i == 0) continue;
    require(falls ? values[i] < values[i - 1] : values[i] > values[i - 1],
            "{} must rise or fall strictly, but {} follows {}", name, values[i], values[i - 1]);
  }
  return falls;
}

void validate_grid(const Tensor& grid, const Tensor& times) {
  validate_times(grid, "the grid");
  require(grid[0].item<double>() == times[0].item<double>() &&
              grid[-1].item<double>() == times[-1].item<double>(),
          "the grid must begin and end with t");
}

/// Kernels serve neither the forward mode nor torch.func.
bool is_transformed(const Tensor& tensor) {
  return is_under_torch_func() || tensor._fw_grad(0).defined();
}

/// Whether the compiled solver has all that is asked for.
bool suits_kernels(const Parts& y0, const Tensor& times, const Options& options) {
  const auto is_plain = [](const Tensor& part) {
    return part.is_cpu() && part.is_floating_point() && part.has_storage() && part.numel() > 0 &&
           !is_transformed(part);
  };
  // The gradient of fixed steps along the times includes that along their lengths.
  const bool moves_steps = has_fixed_steps(options.method) && at::GradMode::is_enabled() &&
                           (times.requires_grad() || options.grid.requires_grad());
  return std::ranges::all_of(y0, is_plain) && options.control == Options::Control{} &&
         !options.is_cubic && !moves_steps;
}

/// Compiled gradients are those of the steps forwards, so these take the stricter tolerances.
/// Empty if the adjoint asks for steps of another kind.
std::optional<Options> for_both_directions(Options options, const Adjoint& adjoint) {
  const auto& backwards = adjoint.options;
  if (has_fixed_steps(options.method) != has_fixed_steps(backwards.method)) return std::nullopt;
  options.rtol = std::min(options.rtol, backwards.rtol);
  options.atol = std::min(options.atol, backwards.atol);
  return options;
}

Result solve_forwards(const Function& f, const Parts& y0, const Tensor& times,
                      const Options& options, const std::optional<Adjoint>& adjoint) {
  Result result;
  const auto compiled = adjoint ? for_both_directions(options, *adjoint) : options;
  if (compiled && suits_kernels(y0, times, options)) {
    try {
      const Subject subject{f, as_time_for(times[0], y0[0]), y0,
                            adjoint ? &adjoint->parameters : nullptr};
      const auto whole = record(subject);
      if (std::ranges::none_of(whole.captured, is_transformed) &&
          !is_faster_eagerly(whole.tape, *compiled, times.numel(), at::GradMode::is_enabled()))
        return {solve_compiled(subject, whole, times, *compiled)};
    } catch (const compile::Unsupported& reason) {
      constexpr std::string_view kSolversPrefix = "the model cannot be compiled: ";
      result.obstacle = reason.what();
      if (result.obstacle.starts_with(kSolversPrefix))
        result.obstacle.erase(0, kSolversPrefix.size());
    }
  }
  require(!method_named(options.method).table->is_stiff() || result.obstacle.empty(),
          "the method '{}' needs a func that can be compiled, but {}", options.method,
          result.obstacle);
  result.states = adjoint ? solve_with_adjoint(f, y0, times, options, *adjoint)
                          : solve_eagerly(f, y0, times, options);
  return result;
}

}  // namespace

bool has_fixed_steps(const std::string& method) { return method_named(method).has_fixed_steps; }

Result solve(const Function& f, const Parts& y0, const Tensor& times, const Options& options,
             const std::optional<Adjoint>& adjoint) {
  require(!y0.empty(), "y0 has no tensors");
  auto type = y0[0].scalar_type();
  for (const auto& part : y0) type = c10::promoteTypes(type, part.scalar_type());
  require(at::isFloatingType(type) || at::isComplexType(type),
          "y0 must be floating point or complex, got {}", c10::toString(type));
  Parts state;
  for (const auto& part : y0) state.push_back(part.to(type));
  const auto host_times = times.cpu();
  const bool falls = validate_times(host_times, "t");
  validate_options(options);
  if (options.grid.defined()) validate_grid(options.grid, host_times);
  if (adjoint) validate_options(adjoint->options);

  if (times.numel() == 1) {
    for (auto& part : state) part = part.unsqueeze(0).clone();
    return {state};
  }
  if (!falls) return solve_forwards(f, state, host_times, options, adjoint);
  auto negated_adjoint = adjoint;
  if (negated_adjoint) negated_adjoint->options = in_negated_time(negated_adjoint->options);
  return solve_forwards(in_negated_time(f), state, -host_times, in_negated_time(options),
                        negated_adjoint);
}

}  // namespace odeon::odeint
