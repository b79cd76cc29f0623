#pragma once

#include <memory>

#include "odeon/core/compile/schedule.h"
#include "odeon/core/compile/step.h"

namespace odeon::compile {

/// One way of running a Step. Scan documents the methods.
class Executor {
 public:
  explicit Executor(std::shared_ptr<const Step> step) : step_(std::move(step)) {}
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  virtual Tensor run(const Tensor& initial, const Tensor& fitted,
                     const std::shared_ptr<const Schedule>& schedule) = 0;
  /// By default, autograd differentiates the loss through `run`.
  virtual Scored score(const Tensor& initial, const Tensor& fitted,
                       const std::shared_ptr<const Schedule>& schedule, const SquaredLoss& loss);
  virtual void sensitivities(const Tensor& initial, const Tensor& fitted, const Schedule& schedule,
                             const SensitivityConsumer& consumer) = 0;

 protected:
  std::shared_ptr<const Step> step_;
};

/// Moves the arguments of `inner` to `device`, and its results back to where `initial` was.
std::unique_ptr<Executor> on_device(std::shared_ptr<const Step> step,
                                    std::unique_ptr<Executor> inner, at::Device device);

/// LibTorch and autograd, operation by operation: the reference.
std::unique_ptr<Executor> make_eager_executor(std::shared_ptr<const Step> step);

}  // namespace odeon::compile
