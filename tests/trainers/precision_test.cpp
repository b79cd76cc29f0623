#include "tests/support.h"

namespace odeon::test {
namespace {

/// What training a decay towards `level` in float32 says on standard error.
std::string float32_warnings(double level, const std::string& optimizer,
                             const std::string& observed = "y") {
  Study study(fmt::format(R"yaml(
physics:
  equations: {{y: {0} - y}}
  states: {{y: {0} + 1}}
  residual: {{y: {{network: {{inputs: [y], hidden: [4]}}}}}}
  outputs: {{excess: y - {0}}}
time: {{end: 3, output: 0.25}}
data: {{simulate: {{}}, observe: [{2}]}}
solver: {{step: 0.05}}
train: {{precision: float32, optimizers: [{1}: {{iterations: 1}}]}})yaml",
                          level, optimizer, observed));
  testing::internal::CaptureStderr();
  study.train();
  return testing::internal::GetCapturedStderr();
}

TEST(Float32, GivesTheAnswerOfFloat64OnALargeOffset) {
  const Folder folder;
  const auto metrics =
      train_file(source_file("tests/cases/fits/large_offset.yaml"), folder / "run");
  EXPECT_NEAR(metrics["parameters"]["tau"], 900.2, 0.1);
}

TEST(Float32, AppliesToGradientsOfNetworks) {
  EXPECT_THAT(float32_warnings(2, "adam"), Not(HasSubstr("float64")));
}

TEST(Float32, DoesNotApplyToLevenbergMarquardt) {
  EXPECT_THAT(float32_warnings(2, "levenberg_marquardt"), HasSubstr("runs in float64"));
}

TEST(Float32, DoesNotApplyWhereItCannotResolveTheData) {
  EXPECT_THAT(float32_warnings(101325, "adam"), HasSubstr("too coarse"));
}

TEST(Float32, DoesNotApplyWhereAnOutputHidesTheOffset) {
  EXPECT_THAT(float32_warnings(101325, "adam", "excess"), HasSubstr("too coarse"));
}

}  // namespace
}  // namespace odeon::test
