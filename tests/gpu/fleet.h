#pragma once

#include "tests/gpu/pretend_gpu.h"
#include "tests/support.h"

namespace odeon::test {

/// A UDE with a fitted value and a network of these hidden layers, without `solver` and `train`.
inline std::string fleet(int64_t nodes, std::string_view hidden = "[16, 16]") {
  return fmt::format(R"(
physics:
  nodes: {}
  equations: {{y: sin(t + node) - k * y - loss}}
  states: {{y: 1}}
  parameters: {{k: {{fit: 0.3, min: 0}}, loss: {{network: {{inputs: [t, y], hidden: {}}}}}}}
time: {{end: 2, output: 0.5}}
data: {{simulate: {{parameters: {{k: 0.5, loss: {{expr: 0.1 * y^2}}}}}}}}
)",
                     nodes, hidden);
}

/// What the pretended device was asked to do in each iteration after the first of a stage.
class IterationMeter {
 public:
  TrainingHooks hooks() {
    return {.progress = [this](const std::string& stage, double, double) {
      auto& meter = gpu_meter();
      if (std::exchange(stage_, stage) == stage) iterations.push_back(meter);
      meter.reads.clear();
      meter.numbers_written = 0;
      meter.launches.clear();
    }};
  }

  std::vector<GpuMeter> iterations;

 private:
  std::string stage_;
};

/// For tests that read the meter, which a real GPU does not have.
class OnPretendedGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (cuda_device_count() > 0) GTEST_SKIP() << "this machine has a real GPU";
  }
};

}  // namespace odeon::test
