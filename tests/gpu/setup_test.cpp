#include "odeon/apps/start.h"
#include "odeon/core/compile/gpu/cuda_versions.h"
#include "tests/gpu/fleet.h"

namespace odeon::test {
namespace {

TEST(GpuSetup, ACardNewerThanNvrtcGetsPtx) {
  constexpr std::array kSupported{75, 80, 90, 120};
  EXPECT_EQ(compile::nvrtc_target(90, kSupported).name(), "sm_90");
  EXPECT_EQ(compile::nvrtc_target(130, kSupported).name(), "compute_120");
  EXPECT_EQ(compile::nvrtc_target(103, kSupported).name(), "compute_90");
  EXPECT_THAT(error_of([&] { compile::nvrtc_target(61, kSupported); }), HasSubstr("sm_61"));
  if (ODEON_HAS_CUDA) {
    EXPECT_THAT(compile_cuda("extern \"C\" __global__ void idle() {}", 990).bytes,
                HasSubstr(".entry idle"));
  }
}

TEST(GpuSetup, ADriverThatIsTooOldIsNamed) {
  EXPECT_THAT(compile::driver_obstacle(12040, 13000),
              AllOf(HasSubstr("up to 12.4"), HasSubstr("CUDA 13.0"), HasSubstr("driver 580")));
  EXPECT_THAT(compile::driver_obstacle(0, 13000), HasSubstr("no NVIDIA driver"));
  EXPECT_EQ(compile::driver_obstacle(12020, 12090), "");
}

TEST(GpuSetup, AbsentDeviceAndFullMemoryAreExplained) {
  EXPECT_THAT(error_of([] { command::set_up({.device = "cuda:99"}); }),
              testing::ContainsRegex("no GPU can be used: |there is no cuda:99"));
  EXPECT_THAT(error_of([] { command::set_up({.device = "gpu"}); }),
              HasSubstr("auto, cpu, cuda or cuda:N"));
  const auto device = test_gpu().device;

  try {
    at::empty({int64_t{1} << 42}, at::device(device));
    FAIL();
  } catch (const std::exception& error) {
    EXPECT_THAT(message_of(error),
                AllOf(HasSubstr("GPU is out of memory"), HasSubstr("--device cpu")));
  }
}

TEST(GpuSetup, TensorOnTheWrongDeviceIsRefused) {
  const auto there = at::ones({2, 2}).to(test_gpu().device);
  EXPECT_THAT(error_of([&] { there.add(at::ones({2})); }), HasSubstr("device"));
  EXPECT_THAT(error_of([&] { there.mm(at::ones({2, 2})); }), HasSubstr("device"));
}

}  // namespace
}  // namespace odeon::test
