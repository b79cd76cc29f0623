#pragma once

#include <memory>

#include "odeon/core/compile/execution.h"
#include "odeon/core/compile/executor.h"

namespace odeon {

/// Repeats a Step over many trajectories, on compiled kernels or eagerly.
///
/// The step is traced on first use, and each kernel is checked against eager LibTorch before it is
/// trusted. `initial` is float64 `[trajectories, carry columns]` and `fitted` is
/// `[trajectories, fitted columns]`. Wherever it runs, results are on the device of `initial`. One
/// Scan serves one thread at a time.
class Scan {
 public:
  Scan(Step step, Execution execution);

  /// The schedule's results, `[results, outputs]`. Autograd differentiates them, any number of
  /// times, along `initial`, `fitted` and the step's weights.
  Tensor run(const Tensor& initial, const Tensor& fitted,
             const std::shared_ptr<const Schedule>& schedule) const;

  /// The same results, and their loss, which is on the device of `initial`. Only the loss has a
  /// gradient, and only a first one: a kernel finds it while each trajectory is still in the cache.
  Scored score(const Tensor& initial, const Tensor& fitted,
               const std::shared_ptr<const Schedule>& schedule, const SquaredLoss& loss) const;

  /// The same results with their Jacobians, in float64, in blocks whose size does not grow with
  /// the problem. A block's tensors are valid only during the call that receives it.
  void sensitivities(const Tensor& initial, const Tensor& fitted,
                     const std::shared_ptr<const Schedule>& schedule,
                     const SensitivityConsumer& consumer) const;
  /// The same for an initial carry that depends on the unknowns, which are the weights and then the
  /// fitted columns. `of_initial` is its Jacobian along the last of those, `[trajectories, carry
  /// columns, any]`. The Jacobians have no columns for the carry, so they suit thousands of states.
  void sensitivities_from(const Tensor& initial, const Tensor& of_initial, const Tensor& fitted,
                          const std::shared_ptr<const Schedule>& schedule,
                          const SensitivityConsumer& consumer) const;

 private:
  class Executors;
  struct Call;
  Call call_of(const Tensor& initial, const Tensor& fitted,
               std::shared_ptr<const Schedule> schedule) const;

  std::shared_ptr<Executors> executors_;
};

}  // namespace odeon
