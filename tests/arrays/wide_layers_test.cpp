#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>

#include "tests/support.h"

namespace odeon::test {
namespace {

/// Sixteen nodes of y' = -y, with a network whose values for one step outgrow a thread's stack.
std::string with_wide_layers(const std::string& rest) {
  return R"(
physics:
  equations: {y: -y}
  states: {y: 1}
  nodes: 16
  residual: {y: {network: {inputs: [y], hidden: [4096, 16, 4096, 16, 4096]}}}
)" + rest;
}

TEST(WideLayers, AdaptiveSolveIsRightOnOneThreadAndOnTwo) {
  const auto restore =
      c10::make_scope_exit([before = at::get_num_threads()] { at::set_num_threads(before); });
  for (const int threads : {1, 2}) {
    at::set_num_threads(threads);
    const Study study(with_wide_layers("time: {end: 1, output: 1}\nsolver: {max_step: 0.25}"));
    for (const auto& [name, term] : study.model->terms()) term->silence();
    EXPECT_NEAR(study.solve().back(), std::exp(-1.0), 1e-7);  // Ten times the solver's tolerance.
  }
}

TEST(WideLayers, TrainingTakesTheStepsOfEagerLibTorch) {
  const auto restore =
      c10::make_scope_exit([before = at::get_num_threads()] { at::set_num_threads(before); });
  at::set_num_threads(2);
  const auto yaml = with_wide_layers(R"(
time: {end: 1, output: 0.5}
solver: {method: dopri5, step: 0.5}
data: {simulate: {noise: 0.1}}
train: {segment: 0, optimizers: [adam: {iterations: 2, learning_rate: 1e-5}]}
)");
  const auto fused = Study(yaml).train().training;
  const auto eager = Study(yaml, Backend::Eager).train().training;
  EXPECT_LT(fused.loss, fused.history.front().loss);
  EXPECT_NEAR(fused.loss / eager.loss, 1, 1e-9);  // Sums of 4,096 terms, in another order.
}

}  // namespace
}  // namespace odeon::test
