#include "odeon/core/compile/executor.h"

#include <ATen/Parallel.h>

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

  void sensitivities(const Tensor& initial, const Tensor& fitted, const Schedule& schedule,
                     const SensitivityConsumer& consumer) override {
    inner_->sensitivities(
        initial.to(device_), fitted.to(device_), schedule,
        [&](const Sensitivities& block) { consumer(block.to(initial.device())); });
  }

  void drive(const Tensor& fitted, const Tensor& fixed, Driver& driver) override {
    device_.is_cpu() ? inner_->drive(fitted, fixed, driver)
                     : Executor::drive(fitted, fixed, driver);
  }

 private:
  std::unique_ptr<Executor> inner_;
  at::Device device_;
};

}  // namespace

void Executor::drive(const Tensor& fitted, const Tensor& fixed, Driver& driver) {
  constexpr int64_t kRowsPerThread = 1024;
  const at::NoGradGuard no_gradients;
  const auto& columns = step_->columns;
  const auto count = fixed.size(0);
  const auto carry = at::empty({count, columns.carry}, at::kDouble);
  const auto signals = at::empty({count, columns.signals}, at::kDouble);
  const auto going = at::empty({count}, at::kBool);
  while (true) {
    at::parallel_for(0, count, kRowsPerThread, [&](int64_t first, int64_t end) {
      for (auto n = first; n < end; ++n) {
        going.data_ptr<bool>()[n] =
            driver.propose(n, carry.data_ptr<double>() + n * columns.carry,
                           signals.data_ptr<double>() + n * columns.signals);
      }
    });
    const auto active = going.nonzero().squeeze(1).contiguous();
    if (active.numel() == 0) return;
    const auto rows = [&](const Tensor& all) { return all.index_select(0, active); };
    const auto outputs =
        run(rows(carry), rows(fitted), single_steps(rows(fixed), rows(signals))).contiguous();
    at::parallel_for(0, active.numel(), kRowsPerThread, [&](int64_t first, int64_t end) {
      for (auto row = first; row < end; ++row)
        driver.receive(active.const_data_ptr<int64_t>()[row],
                       outputs.const_data_ptr<double>() + outputs.size(1) * row);
    });
  }
}

std::unique_ptr<Executor> on_device(std::shared_ptr<const Step> step,
                                    std::unique_ptr<Executor> inner, at::Device device) {
  return std::make_unique<OnDevice>(std::move(step), std::move(inner), device);
}

}  // namespace odeon::compile
