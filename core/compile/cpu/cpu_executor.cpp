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

  void sensitivities(const Tensor& initial, const Tensor& fitted, const Schedule& schedule,
                     const SensitivityConsumer& consumer) override {
    walk_sensitivities(Batch(kernel_, *step_, fitted, schedule.fixed), initial, schedule, consumer);
  }

  void drive(const Tensor& fitted, const Tensor& fixed, Driver& driver) override {
    const Batch batch(kernel_, *step_, fitted, fixed);
    batch.in_parallel([&](int64_t /*chunk*/, int64_t first, int64_t end) {
      Tile tile(batch, 1);
      for (auto number = first; number < end; ++number) {
        tile.select(number);
        drive_tile(tile, driver);
      }
    });
  }

 private:
  void drive_tile(Tile& tile, Driver& driver) const {
    const auto& columns = kernel_->plan.columns;
    const Reals states(*kernel_, tile.abi.states);
    std::vector<double> carry(columns.carry);
    std::vector<double> signals(columns.signals);
    std::vector<double> outputs(kernel_->layout.outputs);
    std::vector<int64_t> active;
    for (int64_t lane = 0; lane < kernel_->layout.lanes; ++lane)
      tile.set_signals(lane, signals.data(), 1);
    while (true) {
      active.clear();
      for (int64_t row = 0; row < tile.rows(); ++row) {
        if (!driver.propose(tile.first_trajectory() + row, carry.data(), signals.data())) continue;
        active.push_back(row);
        tile.set_signals(row, signals.data(), 1);
        for (int64_t i = 0; i < columns.carry; ++i) states.set(tile.at(0, i, row), carry[i]);
      }
      if (active.empty()) return;
      kernel_->prepare_steps(&tile.abi);
      kernel_->forward(&tile.abi);
      for (const auto row : active) {
        for (int64_t i = 0; i < std::ssize(outputs); ++i) outputs[i] = states[tile.at(1, i, row)];
        driver.receive(tile.first_trajectory() + row, outputs.data());
      }
    }
  }

  std::shared_ptr<const Kernel> kernel_;
  PassCache cache_;
};

}  // namespace

std::unique_ptr<Executor> make_cpu_executor(std::shared_ptr<const Step> step, const Trace& trace,
                                            const KernelShape& shape) {
  return std::make_unique<CpuExecutor>(std::move(step), trace, shape);
}

}  // namespace odeon::compile
