#include "odeon/core/compile/executor.h"

namespace odeon::compile {
namespace {

class OnDevice final : public Executor {
 public:
  OnDevice(std::shared_ptr<const Step> step, std::unique_ptr<Executor> inner, at::Device device)
      : Executor(std::move(step)), inner_(std::move(inner)), device_(device) {}

  Tensor run(const Tensor& initial, const Tensor& fitted,
             const std::shared_ptr<const Schedule>& schedule) override {
    return inner_->run(initial.to(device_), fitted.to(device_), schedule).to(initial.device());
  }

  Scored score(const Tensor& initial, const Tensor& fitted,
               const std::shared_ptr<const Schedule>& schedule, const SquaredLoss& loss) override {
    return device_.is_cpu() && initial.is_cpu()
               ? inner_->score(initial, fitted.cpu(), schedule, loss)
               : Executor::score(initial, fitted, schedule, loss);
  }

  void sensitivities(const Tensor& initial, const Tensor& fitted, const Schedule& schedule,
                     const SensitivityConsumer& consumer) override {
    inner_->sensitivities(
        initial.to(device_), fitted.to(device_), schedule,
        [&](const Sensitivities& block) { consumer(block.to(initial.device())); });
  }

 private:
  std::unique_ptr<Executor> inner_;
  at::Device device_;
};

}  // namespace

Scored Executor::score(const Tensor& initial, const Tensor& fitted,
                       const std::shared_ptr<const Schedule>& schedule, const SquaredLoss& loss) {
  const auto results = run(initial, fitted, schedule);
  return {results.detach(), loss(results)};
}

std::unique_ptr<Executor> on_device(std::shared_ptr<const Step> step,
                                    std::unique_ptr<Executor> inner, at::Device device) {
  return std::make_unique<OnDevice>(std::move(step), std::move(inner), device);
}

}  // namespace odeon::compile
