#include <torch/csrc/autograd/autograd.h>

#include "tests/support.h"

namespace odeon::test {
namespace {

TEST(Crossings, ConditionThatOnlyTendsToZeroWaitsUntilItIsPushedPast) {
  for (const double rate : {0.1, 0.7, 5.0, 31.0, 1e3, 1e6}) {
    for (const double level : {0.0, 1.0, -273.15}) {
      const Study study(fmt::format(
          "physics: {{equations: {{when: 0, v: k * (c - v) + (t > 900)}}, states: {{when: 0, v: "
          "{{expr: c - 2}}}}, parameters: {{k: {}, c: {}}}, events: [{{rises: v - c, set: {{when: "
          "when + t}}}}]}}\ntime: {{output: [1000]}}",
          rate, level));
      EXPECT_NEAR(study.solve()[0], 900, 1e-4) << rate << ", " << level;
    }
  }
}

TEST(Crossings, DiodeConductsInEveryCycle) {
  const Study study(
      "physics: {equations: {v: 'max(0, 10 * sin(100 * pi * t) - v) / 1e-4 - v / 10'}, states: {v: "
      "0}}\ntime: {end: 1, output: 0.02}");
  // The voltage has sagged for 15 ms since the last peak, and a missed one would take 0.02 more.
  const auto voltages = study.solve();
  EXPECT_THAT(Numbers(voltages.end() - 40, voltages.end()),
              testing::Each(DoubleNear(9.9815, 1e-4)));
}

TEST(Crossings, SmallThresholdIsFoundAfterALargeStart) {
  const Study study(
      "physics: {equations: {T: N > 1, N: -3 * N}, states: {T: 0, N: 1e15}}\ntime: {output: [50]}");
  EXPECT_NEAR(study.solve()[0], 5 * std::numbers::ln10, 1e-6);
}

TEST(Crossings, EveryTurnOfAFastRotorCounts) {
  for (const double speed : {50.0, 100 * std::numbers::pi, 777.7}) {
    const Study study(fmt::format(
        "physics: {{equations: {{n: 0, angle: {}}}, states: {{n: 0, angle: 0}}, events: "
        "[{{rises: sin(angle) - 0.5, set: {{n: n + 1}}}}]}}\ntime: {{output: [100]}}",
        speed));
    EXPECT_EQ(study.solve()[0], std::ceil((100 * speed - std::asin(0.5)) / (2 * std::numbers::pi)))
        << speed;
  }
}

TEST(Events, BadOnesAreNamedWithTheirLine) {
  const auto error = [](const std::string& event) {
    return error_of(fmt::format(
        "physics:\n  equations: {{y: 1}}\n  states: {{y: 0}}\n  events: [{}]\ntime: {{end: 1}}",
        event));
  };
  EXPECT_THAT(error("{set: {y: 0}}"), HasSubstr("model.yaml:4: an event needs exactly one of"));
  EXPECT_THAT(error("{at: 1, falls: y}"), HasSubstr("exactly one of"));
  EXPECT_THAT(error("{raises: y}"), HasSubstr("did you mean 'rises'"));
  EXPECT_THAT(error("{every: 0}"), HasSubstr("'every' must be positive"));
  EXPECT_THAT(error("{at: 1, from: 0}"), HasSubstr("'from' goes with 'every'"));
  EXPECT_THAT(error("{at: y + 1}"), HasSubstr("cannot depend on t, a state"));
  EXPECT_THAT(error("{column: dose}"), HasSubstr("needs a 'data.file'"));
}

TEST(Events, ComparisonIsNoCondition) {
  for (const auto* event : {"rises: y > 1", "falls: y < 1 or y > 2"}) {
    const auto yaml = fmt::format(
        "physics: {{equations: {{y: 1}}, states: {{y: 0}}, events: [{{{}}}]}}\ntime: {{end: 3}}",
        event);
    EXPECT_THAT(error_of([&] { Study(yaml).solve(); }), HasSubstr("can never fire"));
  }
}

TEST(Events, ThresholdThatUsesUpTheStepsIsNamed) {
  const Study twisting(
      "physics: {equations: {x: v, v: -2 * sign(x) - sign(v)}, states: {x: 1, v: 0}}\ntime: {end: "
      "8}\nsolver: {max_steps: 2000}");
  EXPECT_THAT(error_of([&] { twisting.solve(); }),
              testing::ContainsRegex("t = 4.46.*a threshold of '[xv]' keeps cutting steps short"));
}

TEST(Events, SecondDerivativesThroughThemAreRefused) {
  const Study study(
      "physics: {equations: {y: y * (t < T)}, states: {y: 1}, parameters: {T: {fit: 0.5}}}\ntime: "
      "{output: [1]}");
  const auto time = at::full({1, 1}, 0.5, at::kDouble).requires_grad_();
  const auto end = study.model->as<Ude>()->solver(study.problem.outputs)->solve(time).states.sum();
  EXPECT_THAT(error_of([&] { torch::autograd::grad({end}, {time}, {}, true, true); }),
              HasSubstr("second derivatives"));
}

}  // namespace
}  // namespace odeon::test
