#include "odeon/core/odeint/cost_model.h"

#include <algorithm>
#include <cmath>

#include "odeon/core/odeint/named_methods.h"

namespace odeon::odeint {
namespace {

// Nanoseconds for one evaluation with its gradient, in float64, from
// apps/benchmarks/python_odeint.py.
constexpr double kCompiledMultiplyAdd = 0.15;
constexpr double kEagerMultiplyAdd = 0.2;
constexpr double kCompiledUnit = 5;
constexpr double kEagerUnit = 10;
constexpr double kEagerCalls = 300'000;
/// Choosing a step, in units of repeating it in float64.
constexpr double kCostOfMarching = 0.8;
/// Beyond this, the weights no longer stay in the processor's cache.
constexpr int64_t kMostCompiledWeights = 100'000;

/// The work of the layers, in one evaluation of the whole batch.
struct LayerWork {
  int64_t weights = 0;
  double multiply_adds = 0;
  double units = 0;
};

LayerWork layer_work_of(const Tape& tape) {
  LayerWork work;
  for (const auto& operation : tape.operations) {
    if (operation.own_operator != apply_layer) continue;
    const auto& matrix = tape.shapes[operation.operands[1].slots[0]];
    const auto units = c10::multiply_integers(tape.shapes[operation.results[0]]);
    work.weights += matrix[0] * matrix[1];
    work.multiply_adds += static_cast<double>(units * matrix[1]);
    work.units += static_cast<double>(units);
  }
  return work;
}

}  // namespace

bool is_faster_eagerly(const Tape& whole, const Options& options, int64_t times,
                       bool takes_gradients) {
  const auto& method = method_named(options.method);
  if (method.may_be_stiff()) return false;
  const auto work = layer_work_of(whole);
  if (work.weights > kMostCompiledWeights) return true;
  if (method.has_fixed_steps) return false;

  const double precision = whole.is_float32 ? 0.5 : 1;
  const double eager =
      kEagerCalls + precision * (kEagerMultiplyAdd * work.multiply_adds + kEagerUnit * work.units);
  const double compiled = kCompiledMultiplyAdd * work.multiply_adds + kCompiledUnit * work.units;
  if (!takes_gradients) return eager < compiled;
  // About what a smooth network needs: 8 steps at 1e-7.
  const double steps = std::pow(std::clamp(options.rtol, 1e-14, 1e-3), -0.2) / 3;
  const double landings = std::max(steps, static_cast<double>(times - 1));
  return steps * eager < landings * (kCostOfMarching + precision) * compiled;
}

}  // namespace odeon::odeint
