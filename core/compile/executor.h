#pragma once

#include <memory>

#include "odeon/core/compile/schedule.h"
#include "odeon/core/compile/step.h"

namespace odeon::compile {

/// One way of running a Step, for arguments on its own device. Scan documents the methods.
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
  /// By default, the chain rule is applied to the `sensitivities` along the initial carry.
  virtual void sensitivities_from(const Tensor& initial, const Tensor& of_initial,
                                  const Tensor& fitted, const Schedule& schedule,
                                  const SensitivityConsumer& consumer);

 protected:
  std::shared_ptr<const Step> step_;
};

}  // namespace odeon::compile
