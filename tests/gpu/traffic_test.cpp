#include "tests/gpu/fleet.h"

namespace odeon::test {
namespace {

class GpuTraffic : public OnPretendedGpu {
 protected:
  static GpuMeter last_iteration(const std::string& yaml, Backend backend = Backend::Fused) {
    Study study(yaml, backend);
    study.execution.gpu = test_gpu();
    IterationMeter meter;
    study.train(meter.hooks());
    return meter.iterations.at(meter.iterations.size() - 1);
  }

  static constexpr auto kAdam = "\ntrain: {optimizers: [adam: {iterations: 3}]}";
};

TEST_F(GpuTraffic, AnIterationOfFixedStepsCopiesOnlyItsLoss) {
  const auto yaml = fleet(70) + "solver: {step: 0.25}" + kAdam;
  const auto fused = last_iteration(yaml);
  // The solver reads it to learn whether an episode failed, and the optimiser reads it.
  EXPECT_THAT(fused.reads, ElementsAre(1, 1));
  EXPECT_EQ(fused.numbers_written, 0);
  EXPECT_THAT(fused.launches,
              ElementsAre(std::pair("odeon_forward", 1), std::pair("odeon_reverse", 1)));
  EXPECT_THAT(last_iteration(yaml, Backend::Eager).reads, ElementsAre(1, 1));
}

TEST_F(GpuTraffic, AnIterationOfAPinnCopiesOnlyItsLoss) {
  const auto iteration = last_iteration(
      "physics: {equations: {y: -k * y}, states: {y: 1}, parameters: {k: {fit: 1, min: 0}}}\n"
      "time: {end: 1, output: 0.25}\ndata: {simulate: {}}\n"
      "train: {method: pinn, points: 70, optimizers: [adam: {iterations: 3}]}");
  EXPECT_THAT(iteration.reads, ElementsAre(1));
  EXPECT_EQ(iteration.numbers_written, 0);
}

TEST_F(GpuTraffic, AdaptiveStepsAndEventsStayOnTheDevice) {
  auto yaml = fleet(70) + kAdam;
  yaml.insert(yaml.find("  states"), "  events: [{falls: y - 0.7, set: {y: 1}}]\n");
  const auto iteration = last_iteration(yaml);
  // The sizes of four logs, the worst outcome and its steps, the most records, and the loss.
  EXPECT_THAT(iteration.reads, ElementsAre(4, 2, 1, 1, 1));
  EXPECT_EQ(iteration.numbers_written, 0);
}

TEST_F(GpuTraffic, SecondOrderOptimisersKeepTheirStateOnTheDevice) {
  for (const auto* optimizer : {"lbfgs", "levenberg_marquardt"}) {
    const auto iteration = last_iteration(
        fmt::format("{}solver: {{step: 0.25}}\ntrain: {{optimizers: [{}: {{iterations: 3}}]}}",
                    fleet(5), optimizer));
    EXPECT_THAT(iteration.reads, testing::Each(1)) << optimizer;
    EXPECT_LT(iteration.reads.size(), 40) << optimizer;
  }
}

TEST_F(GpuTraffic, TheMeterSeesCopies) {
  const auto there = at::ones({3}).to(test_gpu().device);
  gpu_meter().reads.clear();
  EXPECT_EQ(there.cpu().sum().item<float>(), there.sum().item<float>());
  EXPECT_THAT(gpu_meter().reads, testing::UnorderedElementsAre(3, 1));
}

}  // namespace
}  // namespace odeon::test
