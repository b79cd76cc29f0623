#include "odeon/core/compile/cpu/cpu_executor.h"

#include <algorithm>

#include "odeon/core/compile/cpu/pass.h"
#include "odeon/core/compile/cpu/sensitivity_walk.h"

namespace odeon::compile {
namespace {

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(std::shared_ptr<const Step> step, const Trace& trace, const KernelShape& shape)
      : Executor(std::move(step)),
        kernel_(std::make_shared<Kernel>(trace, step_->columns, shape)) {}

  Tensor run(const Tensor& initial, const Tensor& fitted,
             const std::shared_ptr<const Schedule>& schedule) override {
    auto pass =
        std::make_unique<Pass>(Batch(kernel_, *step_, fitted, schedule->fixed), schedule, cache_);
    if (kernel_->layout.shape.variant == Variant::Values) return pass->forward(initial);
    return run_under_autograd(std::move(pass), step_, initial, fitted, schedule);
  }

  Scored score(const Tensor& initial, const Tensor& fitted,
               const std::shared_ptr<const Schedule>& schedule, const SquaredLoss& loss) override {
    if (kernel_->layout.shape.variant == Variant::Values)
      return Executor::score(initial, fitted, schedule, loss);
    const Pass pass(Batch(kernel_, *step_, fitted, schedule->fixed), schedule, cache_, true);
    auto [scored, gradients] = pass.score(initial, loss);
    scored.loss = with_known_gradients(scored.loss, std::move(gradients), step_, initial, fitted);
    return scored;
  }

  void sensitivities(const Tensor& initial, const Tensor& fitted, const Schedule& schedule,
                     const SensitivityConsumer& consumer) override {
    walk_sensitivities(Batch(kernel_, *step_, fitted, schedule.fixed), initial, {}, schedule,
                       consumer);
  }

  void sensitivities_from(const Tensor& initial, const Tensor& of_initial, const Tensor& fitted,
                          const Schedule& schedule, const SensitivityConsumer& consumer) override {
    if (kernel_->layout.shape.variant == Variant::Tangent) {
      walk_sensitivities(Batch(kernel_, *step_, fitted, schedule.fixed), initial, of_initial,
                         schedule, consumer);
    } else {
      Executor::sensitivities_from(initial, of_initial, fitted, schedule, consumer);
    }
  }

 private:
  std::shared_ptr<const Kernel> kernel_;
  PassCache cache_;
};

}  // namespace

std::unique_ptr<Executor> make_cpu_executor(std::shared_ptr<const Step> step, const Trace& trace,
                                            const KernelShape& shape) {
  return std::make_unique<CpuExecutor>(std::move(step), trace, shape);
}

}  // namespace odeon::compile
