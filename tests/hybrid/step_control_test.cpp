#include "tests/support.h"

namespace odeon::test {
namespace {

TEST(Tolerance, SmallStateIsAsExactBesideALargeOne) {
  for (const double unit : {1e-3, 1e-9, 1e-15}) {
    const Study study(fmt::format(
        "physics: {{equations: {{c: (2 * u - c) * k, when: 0, weight: 0}}, states: {{c: 0, when: "
        "0, "
        "weight: 70}}, parameters: {{u: {}, k: 0.7}}, events: [{{rises: c - u, set: {{c: 0, when: "
        "t}}}}]}}\ntime: {{output: [720]}}",
        unit));
    const double period = std::numbers::ln2 / 0.7;
    EXPECT_NEAR(study.solve()[1], std::floor(720 / period) * period, 720 * 1e-6) << unit;
  }
}

TEST(Tolerance, StateThatOnlyRoundingMovesCostsFewSteps) {
  for (const auto* start : {"0", "1e-17"}) {
    const Study study(fmt::format(
        "physics: {{equations: {{drift: sin(x)^2 + cos(x)^2 - 1, x: 1}}, states: {{drift: {}, x: "
        "0.3}}}}\ntime: {{output: [50]}}",
        start));
    const at::NoGradGuard no_gradients;
    EXPECT_LT(study.solution().steps, 200) << start;
    EXPECT_NEAR(study.solve()[0], 0, 1e-13);
  }
}

TEST(Stiffness, EachNodeChoosesStiffOrExplicitForItself) {
  const auto study = [&](const std::string& rates) {
    return Study(fmt::format(
        "physics: {{equations: {{y: -k * (y - a * cos(t))}}, states: {{y: 0}}, parameters: "
        "{{a: {{fit: 1}}, k: {{nodes: [{}]}}}}}}\ntime: {{start: 0, output: [1.234, 3]}}",
        rates));
  };
  const auto mixed = study("1, 1e7, 2");
  const auto states = mixed.solve();
  EXPECT_EQ(mixed.solution().method->name, "rodas4");
  EXPECT_NEAR(states[1], study("1").solve()[1], 1e-14);
  EXPECT_NEAR(states[2], std::cos(1.234) + 1e-7 * std::sin(1.234), 1e-7);
  // The solution is proportional to a.
  EXPECT_THAT(mixed.gradient(), Pointwise(DoubleNear(1e-7), {0.0, 0.0, states[5]}));
  EXPECT_THAT(study("1, 1e7").gradient(), Pointwise(DoubleNear(1e-7), {0.0, states[3]}));
}

TEST(FixedStep, ChaosIsNoFailureButDriftIs) {
  const Study lorenz(
      "physics: {equations: {x: 10 * (y - x), y: x * (28 - z) - y, z: x * y - 8 / 3 * z}, states: "
      "{x: 1, "
      "y: 1, z: 1}}\ntime: {end: 60}\nsolver: {step: 0.01}");
  const at::NoGradGuard no_gradients;
  EXPECT_THAT(lorenz.solution().failures, testing::IsEmpty());
  EXPECT_GT(lorenz.solution().step_error, 0.1);
  const Study spiral(
      "physics: {equations: {x: v, v: -x}, states: {x: 1, v: 0}}\ntime: {end: 60}\nsolver: "
      "{method: euler, step: 0.05}");
  EXPECT_THAT(error_of([&] { spiral.solve(); }), HasSubstr("solver.step is too long"));
}

}  // namespace
}  // namespace odeon::test
