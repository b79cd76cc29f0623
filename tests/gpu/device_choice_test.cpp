#include <c10/util/ScopeExit.h>

#include <thread>

#include "odeon/core/compile/router.h"
#include "odeon/trainers/training_device.h"
#include "tests/gpu/fleet.h"

namespace odeon::test {
namespace {

/// Work whose pace on each device is made up.
struct Paces {
  double cpu_row;
  double gpu_call;
  double gpu_row = 0;

  void wait(at::Device device, int64_t rows) const {
    const double seconds = (device.is_cpu() ? cpu_row : gpu_row) * static_cast<double>(rows) +
                           (device.is_cpu() ? 0 : gpu_call);
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  }
};

Execution automatic(double start_seconds) {
  auto gpu = test_gpu();
  gpu.only_where_faster = true;
  gpu.start_seconds = start_seconds;
  return {.gpu = gpu};
}

/// For each of three calls, whether it ran on the GPU.
std::vector<bool> routes(const Paces& paces, int64_t rows, double start_seconds) {
  compile::Router router(automatic(start_seconds));
  std::vector<bool> on_gpu;
  const auto run = [&](at::Device device) {
    if (rows < 1000) paces.wait(device, rows);  // Only small jobs are timed whole.
    on_gpu.push_back(!device.is_cpu());
    return device;
  };
  const auto sample = [&](at::Device device, int64_t part) {
    paces.wait(device, part);
    return device;
  };
  for (int call = 0; call < 3; ++call) router.run({at::kCPU, rows, 0, run, sample});
  return on_gpu;
}

TEST(GpuChoice, SolvesMoveOnlyWhereThatPays) {
  EXPECT_THAT(routes({1e-3, 0}, 100'000, 3), ElementsAre(true, true, true));
  // A card that wins only once it has thousands of rows.
  EXPECT_THAT(routes({1e-4, 0.2}, 1'000'000, 3), ElementsAre(true, true, true));
  EXPECT_THAT(routes({1e-3, 0}, 300, 0.1), ElementsAre(false, true, true));
  EXPECT_THAT(routes({1e-6, 0, 4e-3}, 3000, 0), ElementsAre(false, false, false));
  EXPECT_THAT(routes({1e-5, 0}, 3000, 600), ElementsAre(false, false, false));
  EXPECT_THAT(routes({1e-3, 0}, 3, 0), ElementsAre(false, false, false));
}

class PacedLoss final : public Loss {
 public:
  PacedLoss(const Model& model, Paces paces) : model_(model), paces_(paces) {}

  Tensor value() override {
    paces_.wait(model_.device(), rows_);
    return model_.trainable()[0].sum();
  }
  void draw_batch(int64_t size, int64_t /*round*/) override { rows_ = size; }

 private:
  const Model& model_;
  Paces paces_;
  int64_t rows_ = 0;
};

TEST(GpuChoice, TrainingTakesTheFasterDeviceAndAResumedRunTheSame) {
  const Study study(fleet(1) + "solver: {step: 0.5}");
  const auto& model = *study.model;
  const auto choose = [&](Paces paces, int64_t iterations, const TrainingHooks& hooks = {}) {
    const Workload workload{[&] { return std::make_shared<PacedLoss>(model, paces); },
                            1000,
                            {make_adam({.iterations = iterations})}};
    const TrainingDevice device(model, workload, automatic(1), hooks);
    Archive state;
    state.insert("device", device.to_archive());
    return std::pair(!model.device().is_cpu(), TrainingHooks{.resume = state});
  };
  const Paces data_centre{5e-4, 0};
  const Paces consumer{0, 0.3};
  const auto [fast_is_taken, after_fast] = choose(data_centre, 1'000'000);
  const auto [slow_is_taken, after_slow] = choose(consumer, 1'000'000);
  EXPECT_TRUE(fast_is_taken);
  EXPECT_FALSE(slow_is_taken);
  EXPECT_FALSE(choose({1e-6, 0}, 1).first);
  EXPECT_TRUE(choose(consumer, 1'000'000, after_fast).first);
  EXPECT_FALSE(choose(data_centre, 1'000'000, after_slow).first);
  EXPECT_TRUE(model.device().is_cpu());
}

TEST(GpuChoice, ThreeNodesNeverStartTheGpu) {
  Study study(fleet(3) + "solver: {step: 0.25}\ntrain: {optimizers: [adam: {iterations: 3}]}");
  study.execution = automatic(0);
  study.train();
  study.solve();
  EXPECT_EQ(study.execution.describe(), "fused on cpu");
}

TEST(GpuChoice, ARunResumesOnTheGpuWithTheSameBits) {
  const auto yaml = fleet(5) +
                    "solver: {step: 0.25}\ntrain: {optimizers: [adam: {iterations: 4}, lbfgs: "
                    "{iterations: 4}]}";
  const auto on_gpu = [&] {
    auto study = std::make_unique<Study>(yaml);
    study->execution.gpu = test_gpu();
    return study;
  };
  const auto whole = on_gpu();
  whole->train();
  for (const int stop : {2, 6}) {
    const auto study = on_gpu();
    int steps = 0;
    TrainingHooks hooks{
        .progress = [&](const auto&...) { ++steps; },
        .interrupted = [&] { return steps == stop; },
        .checkpoint = [&](const Archive& state) { state.write(study->folder / "state"); }};
    EXPECT_EQ(study->train(hooks).training.stop_reason, "interrupted");
    study->train({.resume = Archive::read(study->folder / "state")});
    EXPECT_EQ(study->solve(), whole->solve());
  }
}

TEST(GpuChoice, TheSummarySaysWhereTheTimeWent) {
  const Execution execution;
  execution.record->device_seconds = {{"cpu", 8}, {"cuda:0", 0.25}};
  EXPECT_EQ(execution.describe(), "fused on cpu for 8 s and cuda:0 for 0.25 s");
  EXPECT_EQ(execution.record->main_device(), "cpu");
}

/// A fleet that the CPU would train in batches of 256, for the first iterations.
class GpuBatches : public OnPretendedGpu {
 protected:
  int64_t batch_on(const Gpu& gpu) {
    Study study(fleet(1200, "[32, 32]") + "solver: {method: euler, step: 0.5}");
    study.execution.gpu = gpu;
    auto hooks = meter_.hooks();
    hooks.interrupted = [&] { return meter_.iterations.size() == 5; };
    double batch = 0;
    hooks.checkpoint = [&](const Archive& state) { batch = state.number("device/batch"); };
    study.train(hooks);
    return static_cast<int64_t>(batch);
  }

  IterationMeter meter_;
};

TEST_F(GpuBatches, ALargeCardTakesTheWholeFleet) {
  EXPECT_EQ(batch_on(test_gpu()), 1200);
  EXPECT_EQ(meter_.iterations.back().launches["odeon_reverse"], 1);
  EXPECT_EQ(meter_.iterations.back().numbers_written, 0);
}

TEST_F(GpuBatches, ASmallCardKeepsBatchesThatFillIt) {
  auto gpu = test_gpu();
  gpu.processors = 3;
  EXPECT_EQ(batch_on(gpu), 400);
  EXPECT_EQ(meter_.iterations.back().numbers_written, 0);
}

TEST_F(GpuBatches, AFullGpuLeavesAutomaticWorkToTheCpu) {
  Study study(fleet(2100, "[4]") +
              "solver: {method: euler, step: 0.01}\ntrain: {optimizers: [adam: {iterations: 1}]}");
  study.execution = automatic(0);
  const auto restore = c10::make_scope_exit(
      [capacity = std::exchange(gpu_meter().capacity, 0)] { gpu_meter().capacity = capacity; });
  testing::internal::CaptureStderr();
  EXPECT_EQ(study.train().training.iterations, 1);
  EXPECT_EQ(study.solve().size(), 2100 * 5);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("so the CPU goes on"));
  EXPECT_EQ(study.execution.describe(), "fused on cpu");
}

TEST(GpuChoice, ABatchShrinksUntilItFitsTheMemory) {
  class Hungry final : public Loss {
    Tensor value() override { return at::zeros({}, at::kDouble); }
    void draw_batch(int64_t size, int64_t /*round*/) override {
      TORCH_CHECK_WITH(OutOfMemoryError, size < 1000, "too many rows");
    }
  };
  const Study study(
      "physics: {equations: {y: -y}, states: {y: 1}}\ntime: {end: 1}\nsolver: {step: 0.5}");
  const Workload workload{
      [] { return std::make_shared<Hungry>(); }, 2000, {make_adam({.batch = 256})}, true};
  EXPECT_EQ(TrainingDevice(*study.model, workload, {.gpu = test_gpu()}, {}).choice().batch, 500);
}

}  // namespace
}  // namespace odeon::test
