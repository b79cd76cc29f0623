#include <torch/csrc/autograd/autograd.h>

#include "odeon/apps/grid/fault_screen.h"
#include "odeon/apps/stability/study.h"
#include "odeon/core/files.h"
#include "odeon/models/export/export.h"
#include "tests/gpu/fleet.h"

namespace odeon::test {
namespace {

/// Trains on both devices, and expects the same predictions. The model then exports on the CPU.
void expect_same_training(const std::string& yaml, double tolerance = 1e-7,
                          bool must_not_spill = true) {
  SCOPED_TRACE(yaml);
  Study on_cpu(yaml);
  Study on_gpu(yaml);
  on_gpu.execution = {.backend = Backend::Fused, .gpu = test_gpu(must_not_spill)};
  on_cpu.train();
  on_gpu.train();
  EXPECT_NE(on_gpu.execution.record->main_device(), "cpu");
  EXPECT_THAT(on_gpu.solve(), Pointwise(DoubleNear(tolerance), on_cpu.solve()));
  EXPECT_LT(export_torchscript({on_gpu.model}, on_gpu.problem, on_gpu.folder / "model.pt",
                               on_gpu.execution),
            1e-5);
}

TEST(Gpu, EveryOptimiserTakesTheStepsOfTheCpu) {
  expect_same_training(fleet(5) +
                       "solver: {step: 0.25}\ntrain: {optimizers: [adam: {iterations: 4, batch: "
                       "3}, lbfgs: {iterations: 3}, levenberg_marquardt: {iterations: 2}]}");
}

TEST(Gpu, Float32TrainsCloseToTheCpu) {
  expect_same_training(
      fleet(5) +
          "solver: {step: 0.25}\ntrain: {precision: float32, optimizers: [adam: {iterations: 4}]}",
      1e-4);
}

TEST(Gpu, AdaptiveStiffAndAdjointSolversTrain) {
  for (const auto* solver : {"{rtol: 1e-6, max_step: 1}", "{method: rodas4, step: 0.25}",
                             "{gradient: adjoint, step: 0.25}"})
    expect_same_training(fmt::format(
        "{}solver: {}\ntrain: {{optimizers: [adam: {{iterations: 1}}]}}", fleet(5), solver));
}

TEST(Gpu, PinnsAndSurrogatesTrain) {
  const auto decay = [](const char* start, const char* train) {
    return fmt::format(
        "physics: {{equations: {{y: -sin(y)}}, states: {{y: {}}}}}\ntime: {{end: 1, output: "
        "0.25}}\ntrain: {{method: pinn, {}}}",
        start, train);
  };
  expect_same_training(
      decay("1", "network: {hidden: [16, 16]}, points: 70, optimizers: [adam: {iterations: 3}]"));
  expect_same_training(
      decay("{range: [0, 2]}",
            "horizon: 0.25, points: 70, optimizers: [levenberg_marquardt: {iterations: 2}]"));
}

TEST(Gpu, StabilityMapAndScreeningAgreeWithTheCpu) {
  const Execution execution{.backend = Backend::Fused, .gpu = test_gpu(true)};
  const Study study(read_file(source_file("examples/swing_stability.yaml")) +
                    "\nsolver: {step: 0.01}");
  const StabilityStudy on_gpu(study.problem, {.cells = {12, 12}}, nullptr, execution);
  const StabilityStudy on_cpu(study.problem, {.cells = {12, 12}}, nullptr, study.execution);
  EXPECT_EQ(on_gpu.answers[0].map.verdicts, on_cpu.answers[0].map.verdicts);
  const grid::Subject subject({.input = source_file("examples/grid_nine_bus.raw")},
                              source_file("examples/grid_nine_bus.dyr"), execution);
  const auto& network = subject.grid()->model().grid;
  const grid::Disturbance fault{network.find_bus(7, {}), network.find_branch(5, 7, "1", {})};
  EXPECT_NEAR(grid::FaultScreen(subject, {fault}, {}, execution).clearing_time(0).stable, 0.161,
              1e-9);
}

TEST(Gpu, ANetworkWithEventsFitsTheStackOfAConsumerCard) {
  auto yaml = fleet(3);
  yaml.insert(yaml.find("  states"), "  events: [{falls: y - 0.7, set: {y: 1}}]\n");
  Study study(yaml);
  const auto on_cpu = study.solve();
  auto card = test_gpu();
  card.memory_bytes = int64_t{8} << 30;
  card.resident_threads = int64_t{46} * 1536;
  study.execution.gpu = card;
  EXPECT_THAT(study.solve(), Pointwise(DoubleNear(1e-9), on_cpu));
  EXPECT_FALSE(study.execution.record->ran_eagerly_on_gpu);
}

TEST(Gpu, SolverIsALayerOnTheDeviceWithSecondDerivatives) {
  const Study study(
      "physics: {equations: {y: -y^2}, states: {y: 1}}\ntime: {end: 1, output: [1]}\nsolver: "
      "{step: 0.01}");
  const auto gpu = test_gpu();
  const auto start = at::full({1, 1}, 2, at::kDouble).to(gpu.device).requires_grad_();
  const auto end = study.model->as<Ude>()
                       ->solver(study.problem.outputs, {.backend = Backend::Fused, .gpu = gpu})
                       ->solve(at::empty({1, 0}, at::kDouble), start)
                       .states;
  EXPECT_EQ(end.device(), gpu.device);
  const auto slope = torch::autograd::grad({end.sum()}, {start}, {}, true, true)[0];
  EXPECT_NEAR(slope.item<double>(), 1.0 / 9, 1e-8);  // y = y0 / (1 + y0 t)
  EXPECT_NEAR(torch::autograd::grad({slope.sum()}, {start})[0].item<double>(), -2.0 / 27, 1e-7);
}

}  // namespace
}  // namespace odeon::test
