#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "odeon/core/compile/form.h"
#include "odeon/core/compile/sparse_pattern.h"
#include "odeon/core/tensor.h"

namespace odeon {

/// The arguments of a step, each float64 `[batch, columns]` with one row per trajectory.
struct StepInputs {
  Tensor carry;    ///< What the previous step gave. Gradients reach it.
  Tensor fitted;   ///< The same at every step. Gradients reach it.
  Tensor fixed;    ///< The same at every step.
  Tensor signals;  ///< Different at every step.
};

struct StepColumns {
  int64_t carry = 0;
  int64_t fitted = 0;
  int64_t fixed = 0;
  int64_t signals = 0;
};

/// A pure tensor function that treats each row on its own: the one definition that every executor
/// runs. A solver step is one, and so is a PINN's residual at one point.
struct Step {
  /// Gives `[batch, outputs]`. Where steps follow each other, that is the next carry.
  std::function<Tensor(const StepInputs&)> function;
  StepColumns columns;
  /// The tensors that the function captures. Gradients reach the weights; both may change
  /// between calls. Anything else it captures is taken for a constant.
  std::vector<Tensor> weights;
  std::vector<Tensor> buffers;
  /// For a caller that has checked that the rows stay apart. Otherwise the columns decide.
  std::optional<Form> form;

  /// The weights and then the buffers.
  std::vector<Tensor> shared() const;
  /// Their elements, laid end to end.
  std::vector<double> shared_values() const;
  /// Whether all of them are.
  bool is_on_cpu() const;
  /// Whether autograd would record a run from these arguments.
  bool needs_gradient(const Tensor& initial, const Tensor& fitted) const {
    return at::GradMode::is_enabled() &&
           (initial.requires_grad() || fitted.requires_grad() || !weights.empty());
  }
};

int64_t weight_count(const std::vector<Tensor>& weights);

/// Derivatives inside a step, which all executors provide, and which can be differentiated again:
///
///     const Variable t(time);
///     const auto y = network(t.value());
///     const auto rate = t.derivative(y, at::ones_like(time));
class Variable {
 public:
  explicit Variable(const Tensor& value);
  const Tensor& value() const { return value_; }
  /// How `result`, computed from `value()` while this object lives, changes along `direction`.
  Tensor derivative(const Tensor& result, const Tensor& direction) const;
  /// `[batch, entries]` of the same derivative as a matrix, which is zero outside the pattern. In a
  /// trace, it needs Form::Arrays.
  Tensor jacobian(const Tensor& result, const SparsePattern& pattern) const;

 private:
  at::AutoGradMode recording_;
  Tensor value_;
};

}  // namespace odeon
