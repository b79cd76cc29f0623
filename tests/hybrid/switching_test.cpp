#include "tests/support.h"

namespace odeon::test {
namespace {

/// Each holds with adaptive steps and, when compiled, with fixed ones and the stiff method too.
class Switching : public OnEachBackend {
 protected:
  static std::string yaml(const std::string& physics, const std::string& outputs,
                          const std::string& more) {
    return fmt::format("physics: {{{}}}\ntime: {{start: 0, output: {}}}\n{}", physics, outputs,
                       more);
  }

  static void expect_states(const std::string& physics, const std::string& outputs,
                            const Numbers& expected, double tolerance = 1e-7,
                            const std::string& csv = "") {
    for (const auto* solver : solvers()) {
      const auto more =
          std::string(solver) + (csv.empty() ? "" : "\ndata: {file: data.csv, time: t}");
      EXPECT_THAT(Study(yaml(physics, outputs, more), GetParam(), csv).solve(),
                  Pointwise(DoubleNear(tolerance), expected))
          << physics << "\n"
          << solver;
    }
  }

  static void expect_gradient(const std::string& physics, double end, const Numbers& expected) {
    for (const auto* solver : solvers()) {
      EXPECT_THAT(Study(yaml(physics, fmt::format("[{}]", end), solver), GetParam()).gradient(),
                  Pointwise(DoubleNear(1e-6), expected))
          << physics << "\n"
          << solver;
    }
  }

  /// The block stops before t = 1, breaks loose at t = 5 S, and then v' = 0.2 t - 0.5.
  static void expect_static_friction(const std::string& rests) {
    const auto physics = fmt::format(
        "equations: {{v: 'where({} and 0.2 * t < S, 0, 0.2 * t - 0.5 * sign(v))'}}, states: {{v: "
        "0.3}}, parameters: {{S: {{fit: 1}}}}",
        rests);
    expect_states(physics, "[4, 6]", {0, 0.6});
    expect_gradient(physics, 6, {-2.5});
  }

  /// Eager runs take the same program a thousand times as slowly.
  static std::vector<const char*> solvers() {
    if (GetParam() == Backend::Eager) return {""};
    return {"", "solver: {step: 0.03}", "solver: {method: rodas4}"};
  }
};
INSTANTIATE_TEST_SUITE_P(, Switching, testing::Values(Backend::Fused, Backend::Eager),
                         backend_name);

TEST_P(Switching, AThresholdOfTimeMayStartAtAPole) {
  expect_states("equations: {a: 1 / t > 4, b: log(t) < -1}, states: {a: 0, b: 0}", "[1]",
                {0.25, std::exp(-1)});
}

TEST_P(Switching, TimedEventsFireInOrderFromTheStartUpToTheEnd) {
  // At t = 0.3, which 3 * 0.1 misses by rounding, the order gives (4 + 1) * 10.
  expect_states(
      "equations: {n: 0}, states: {n: 1}, parameters: {T: 0.15}, events: [{every: 0.1, set: {n: n "
      "+ "
      "1}}, {at: [2 * T], set: {n: 10 * n}}, {at: [-1, 0.35, 0.5], set: {n: -n}}]",
      "[0, 0.3, 0.35, 0.5]", {1, 4, 50, -49});
}

TEST_P(Switching, ColumnFiresAtEachRowThatHasAValue) {
  expect_states(
      "equations: {y: -y, n: 0}, states: {y: 0, n: 0}, events: [{column: dose, set: {y: y + dose, "
      "n: n + 1}}]",
      "[1, 3]", {2 / std::numbers::e, 1, 2 * std::exp(-3) + 5 * std::exp(-2), 3}, 1e-7,
      "t,dose\n0,2\n0.1,\n0.2,\n1,5\n2.5,0\n3,7\n");
}

TEST_P(Switching, OneEventSetsOffAnotherWhoseTimeMovesWithIt) {
  const std::string physics =
      "equations: {z: on, y: 0, on: 0}, states: {z: 0, y: 0, on: 0}, parameters: {T: {fit: 0.7}}, "
      "events: [{rises: y - 1, set: {on: 3}}, {at: T, set: {y: 2}}]";
  expect_states(physics, "[2]", {3.9, 2, 3});
  expect_gradient(physics, 2, {-3});
}

TEST_P(Switching, ConditionThatStartsAtZeroFiresOnlyIfItIsABarrier) {
  expect_states("equations: {y: -1, n: 0}, states: {y: 0, n: 0}, events: [{falls: y, set: {n: 1}}]",
                "[1]", {-1, 0});
  expect_states(
      "equations: {h: v, v: -2}, states: {h: 0, v: -2}, events: [{falls: h, set: {v: -v}}]", "[1]",
      {1, 0});
}

TEST_P(Switching, StoppedEpisodeKeepsItsLastStateAndItsGradient) {
  const std::string physics =
      "equations: {clock: 1, y: -k * y}, states: {clock: 0, y: 1}, parameters: {k: {fit: 2}}, "
      "events: "
      "[{falls: y - 0.5, stop: true}]";
  expect_states(physics, "[1]", {std::numbers::ln2 / 2, 0.5});
  expect_gradient(physics, 1, {-std::numbers::ln2 / 4});
}

TEST_P(Switching, StuckBlockSlipsOnceThePushExceedsFriction) {
  // It rests until t = mu, and then x = (t - mu)^3 / 6.
  const std::string physics =
      "equations: {x: v, v: t - mu * sign(v)}, states: {x: 0, v: 0}, parameters: {mu: {fit: 0.8}}";
  expect_states(physics, "[0.5, 2]", {0, 0, 0.288, 0.72});
  expect_gradient(physics, 2, {-0.72});
}

TEST_P(Switching, FrictionSticksHoweverItsSignIsWritten) {
  for (const auto* sign : {"v / abs(v)", "sqrt(v^2) / v", "where(v == 0, 0, sign(v))"}) {
    const auto physics =
        fmt::format("equations: {{x: v, v: 't - 0.8 * {}'}}, states: {{x: 0, v: 0}}", sign);
    expect_states(physics, "[0.5, 2]", {0, 0, 0.288, 0.72});
  }
}

TEST_P(Switching, StaticFrictionHoldsWithinANarrowBand) { expect_static_friction("abs(v) < 1e-9"); }

TEST_P(Switching, StaticFrictionHoldsAtExactlyZero) { expect_static_friction("v == 0"); }

TEST_P(Switching, StackedBlocksBreakLooseOneAfterTheOther) {
  // Both rest until t = 1, and move as one until t = 3.
  expect_states(
      "equations: {a: t - 2 * sign(a - b), b: 2 * sign(a - b) - sign(b)}, states: {a: 0, b: 0}",
      "[2, 6]", {0.25, 0.25, 8.5, 4});
}

TEST_P(Switching, EventThatWaitsForAnotherKeepsItsOwnTime) {
  // The timer fires between the event that sets y and the one which that sets off.
  expect_gradient(
      "equations: {z: on, y: 0, on: 0, n: 0}, states: {z: 0, y: 0, on: 0, n: 0}, parameters: {T: "
      "{fit: 0.7}}, events: [{at: T, set: {y: 2}}, {at: 0.7, set: {n: 1}}, {rises: y - 1, set: "
      "{on: "
      "3}}]",
      2, {-3});
}

TEST_P(Switching, CoupledRoomsSlideTogetherAndUseWhatTheyLose) {
  // Both stay at their set points, so the heaters give the losses, 1 and 2.
  expect_states(
      "equations: {used: heat_a + heat_b, a: heat_a + 0.2 * heat_b - a + 0.3 * (b - a), b: heat_b "
      "- b + "
      "0.3 * (a - b)}, states: {used: 0, a: 1, b: 2}, parameters: {heat_a: {expr: 4 * (a < 1)}, "
      "heat_b: {expr: 'where(2 * b >= 4, 0, 5)'}}",
      "[2]", {2 * (2.3 + 0.7 - 0.2 * 2.3), 1, 2});
}

TEST_P(Switching, RelaysInSeriesSwitchIndependently) {
  // The pump runs for a share a / 2 of the time, and the valve behind it is open for 0.4 / a.
  const std::string physics =
      "equations: {open: y < 1, both: x < 1 and y < 1, x: 2 * (x < 1) - a, y: 2 * (x < 1) * (y < "
      "1) "
      "- 0.4}, states: {open: 0, both: 0, x: 1, y: 1}, parameters: {a: {fit: 0.5}}";
  expect_states(physics, "[3]", {3 * 0.8, 3 * 0.2, 1, 1});
  expect_gradient(physics, 3, {-3 * 0.4 / 0.25});
  // Each helps the other, so the shares solve p + p q = 0.36 and q + p q = 0.96.
  expect_states(
      "equations: {p: x < 1, x: (x < 1) * (1 + (y < 1)) - 0.36, y: (y < 1) * (1 + (x < 1)) - "
      "0.96}, "
      "states: {p: 0, x: 1, y: 1}",
      "[3]", {3 * 0.2, 1, 1});
}

TEST_P(Switching, StairsOfAStateAreClimbedAndCanHoldIt) {
  // The first two stairs take 1 / 2.5 and 1 / 1.5, and the third 2. At 3, both sides push back.
  const std::string physics =
      "equations: {y: a - floor(y)}, states: {y: 0}, parameters: {a: {fit: 2.5}}";
  expect_states(physics, "[2, 4]", {2 + 0.5 * (2 - 0.4 - 1 / 1.5), 3});
  expect_gradient(physics, 2, {2 - 0.4 - 1 / 1.5 + 0.5 * (1 / 6.25 + 1 / 2.25)});
  expect_states("equations: {z: y % 1, y: 1.5}, states: {z: 0, y: 0}", "[3]",
                {(2 + 0.125) / 1.5, 4.5});
}

TEST_P(Switching, StateThatRestsOnAThresholdReadsAsWritten) {
  expect_states(
      "equations: {y: 1, strict: y > 1, loose: y >= 1}, states: {y: 0, strict: 0, loose: 0}, "
      "limits: {y: {max: 1}}",
      "[3]", {1, 0, 2});
  expect_states("equations: {y: sign(y)}, states: {y: 0}", "[1]", {0});
}

TEST_P(Switching, LimitThatJumpsPushesTheStateAndLetsGo) {
  expect_states(
      "equations: {y: 1}, states: {y: 0}, parameters: {top: {steps: [[0, 5], [1, 0.2], [2, 5]]}}, "
      "limits: {y: {max: top}}",
      "[1, 1.5, 3]", {1, 0.2, 1.2});
}

TEST_P(Switching, FixedStepsKeepTheirOrderThroughAMovingLimit) {
  // y = a sin(t) meets its limit at t = 1, and leaves where a cos(t) falls to the limit's slope.
  const double level = 2 * std::sin(1) - 0.1;
  const double leaves = std::acos(0.05);
  const double lost = 2 * std::sin(leaves) - level - 0.1 * leaves;
  const double area = 2 * (1 - std::cos(1)) + (level + 0.05 * (leaves + 1)) * (leaves - 1) +
                      2 * (std::cos(leaves) - std::cos(3)) - lost * (3 - leaves);
  const auto physics = fmt::format(
      "equations: {{z: y, y: a * cos(t)}}, states: {{z: 0, y: 0}}, parameters: {{a: {{fit: 2}}}}, "
      "limits: {{y: {{max: {} + 0.1 * t}}}}",
      level);
  const double area_gradient =
      1 - std::cos(1) + std::cos(leaves) - std::cos(3) - std::sin(leaves) * (3 - leaves);
  for (const auto& [method, order] :
       {std::pair("euler", 1), {"heun", 2}, {"midpoint", 2}, {"rk4", 4}}) {
    for (const double step : {0.07, 0.007}) {
      const Study study(
          yaml(physics, "[3]", fmt::format("solver: {{method: {}, step: {}}}", method, step)),
          GetParam());
      EXPECT_NEAR(study.solve()[0], area, 3 * std::pow(step, order)) << method;
      // Projection misses the corner in the gradient by up to a step.
      EXPECT_NEAR(study.gradient()[0], area_gradient, 3 * std::pow(step, order == 4 ? 3 : 1))
          << method;
    }
  }
}

TEST_P(Switching, TankDrainsToItsLimitThroughARoot) {
  expect_states("equations: {y: -1 - sqrt(y)}, states: {y: 1}, limits: {y: {min: 0}}", "[2]", {0});
}

TEST_P(Switching, TimeAtWhichATankRunsDryHasAGradient) {
  // With h' = -k h^p from 1, that time is 1 / (k (1 - p)).
  for (const auto* dries : {"equations: {dry: h <= 0, h: -k * sqrt(h)}, limits: {h: {min: 0}}",
                            "equations: {dry: h <= 0, h: '-k * where(h > 0, sqrt(h), 0)'}",
                            "equations: {dry: 0, h: -k / 0.7 / 2 * h^0.3}, events: [{falls: h, "
                            "set: {dry: 12 - t, h: 9}}]"}) {
    const Study study(
        yaml(fmt::format("{}, states: {{dry: 0, h: 1}}, parameters: {{k: {{fit: 0.25}}}}", dries),
             "[12]", ""),
        GetParam());
    EXPECT_NEAR(study.solve()[0], 12 - 2 / 0.25, 1e-5) << dries;
    EXPECT_NEAR(study.gradient()[0], 2 / 0.0625, 1e-4 * 32) << dries;
  }
}

TEST_P(Switching, NarrowFeaturesOfTimeAreFoundHoweverTheyAreWritten) {
  const double pi = std::numbers::pi;
  const std::vector<std::pair<std::string, double>> pulses{
      {"(t - 5)^2 < 1e-9", 2 * std::sqrt(1e-9)},
      {"t * t - 10 * t + 25 < 1e-6", 2e-3},
      {"exp(-((t - 5.3) / 1e-4)^2)", 1e-4 * std::sqrt(pi)},
      {"tanh((t - 5.3) / 1e-5) - tanh((t - 5.3002) / 1e-5)", 4e-4},
      {"1 / cosh((t - 5.3) / 1e-4)^2", 2e-4},
      {"1 / (1 + ((t - 5.3) / 1e-4)^4)", 1e-4 * pi / std::numbers::sqrt2},
      {"max(0, 1 - abs(t % 4 - 3) / 1e-4)", 2e-4},
      {"cos(t / 4 - 1.3)^1e8", 4e-4 * std::sqrt(2 * pi)}};
  for (const auto& [formula, area] : pulses) {
    const auto physics =
        fmt::format("equations: {{y: '({}) / {}'}}, states: {{y: 1}}", formula, area);
    EXPECT_NEAR(Study(yaml(physics, "[10]", ""), GetParam()).solve()[0], 2, 1e-6) << formula;
    // A fixed step is only divided until it sees the shape.
    EXPECT_NEAR(Study(yaml(physics, "[10]", "solver: {step: 1}"), GetParam()).solve()[0], 2, 1e-2)
        << formula;
  }
}

TEST_P(Switching, AnswerIsTheSameToTheBitForAnyOutputs) {
  const auto end_with = [&](const std::string& outputs) {
    const auto states = Study(yaml("equations: {x: v, v: -4 * x - 0.1 * sign(v)}, states: {x: 2, "
                                   "v: 0}, limits: {v: {max: 3}}, "
                                   "events: [{falls: x + 1, set: {v: -0.9 * v}}]",
                                   outputs, ""),
                              GetParam())
                            .solve();
    return states.back();
  };
  EXPECT_EQ(end_with("[5]"), end_with("[0.1, 0.2, 1, 1.07, 3, 5]"));
}

TEST_P(Switching, ConditionThatOnlyTouchesZeroIsNotReadyToFire) {
  expect_states(
      "equations: {y: 1, n: 0}, states: {y: 0, n: 0}, events: [{at: 1, set: {y: -5}}, {falls: y - "
      "1, set: {n: 1}}]",
      "[2]", {-4, 0});
}

TEST_P(Switching, ConditionThatReachesZeroAndStaysThereFires) {
  const auto timed = [](const std::string& events) {
    return fmt::format(
        "equations: {{when: 0, x: a, n: 0}}, states: {{when: 0, x: 0, n: 0}}, parameters: {{a: "
        "{{fit: 0.8}}}}, events: [{}, set: {{when: when + t}}}}]",
        events);
  };
  expect_states(timed("{rises: 'min(x, 1) - 1'"), "[3]", {1.25, 2.4, 0});
  expect_gradient(timed("{rises: 'min(x, 1) - 1'"), 3, {-1 / 0.64});
  expect_states(timed("{falls: 'max(0, sin(pi * t))'"), "[3.5]", {1 + 3, 2.8, 0});
  expect_states(timed("{every: 0.5, set: {n: n + 0.1}}, {rises: n - 0.3"), "[3]", {1, 2.4, 0.6});
  // These only touch zero, on an output time.
  expect_states(timed("{falls: (x - 0.8)^2"), "[1, 2]", {0, 0.8, 0, 0, 1.6, 0});
  expect_states(timed("{rises: sin(pi * t) - 1"), "[0.5, 2]", {0, 0.4, 0, 0, 1.6, 0});
}

TEST_P(Switching, ThresholdsThatMeetInOnePointReadAsWrittenThere) {
  const std::string cells = "states: {s: [0.5, 0.63, 0.7]}, parameters: {r: {fit: 0.1}}, ";
  expect_states(cells + "equations: {s: -r * sign(s - sum(s) / 3)}", "[4]", {0.6, 0.6, 0.6});
  const auto bled = cells + "equations: {s: 0.07 - r * (s > sum(s) / 3)}";
  expect_states(bled, "[4]", {0.78, 0.78, 0.78});
  expect_gradient(bled, 4, {0});
}

TEST_P(Switching, BlocksThatRubOnEachOtherAndOnTheGroundStick) {
  // Both rest until the push exceeds 1 + 2, and b never feels the 3 that it needs.
  expect_states(
      "equations: {a: t - sign(a) - 2 * sign(a - b), b: 2 * sign(a - b) - 3 * sign(b)}, states: "
      "{a: 0, b: 0}",
      "[2, 5]", {0, 0, 2, 0});
  // They come to rest together, and leave together once the push exceeds 1 + 1.5.
  expect_states(
      "equations: {a: 0.3 * t - sign(a) - 2 * sign(a - b), b: 2 * sign(a - b) - 1.5 * sign(b)}, "
      "states: {a: 1, b: 0.5}",
      "[4, 10]", {0, 0, 5.0 / 24, 5.0 / 24});
}

TEST_P(Switching, ThresholdsThatMeetAndCannotRestAreNamed) {
  const Study fullest(
      yaml("equations: {a: -(a >= b and a >= c), b: -(b > a and b >= c), c: -(c > a "
           "and c > b)}, states: {a: 5, b: 6, c: 7}",
           "[6]", ""),
      GetParam());
  EXPECT_THAT(error_of([&] { fullest.solve(); }),
              testing::ContainsRegex("t = 3: .* meets two or more"));
}

TEST_P(Switching, NarrowBendOfAStateIsNotSteppedOver) {
  for (const auto* bump :
       {"max(0, 1 - abs(u))", "where(abs(u) < 1, 1 - abs(u), 0)", "0.75 - 0.75 * min(1, u^2)"}) {
    const auto physics = fmt::format(
        "equations: {{area: '{}', x: 2}}, states: {{area: 0, x: 0}}, "
        "parameters: {{width: {{fit: 1}}, u: {{expr: (x - 537) / width}}}}",
        bump);
    const Study study(yaml(physics, "[600]", ""), GetParam());
    EXPECT_NEAR(study.solve()[0], 0.5, 1e-6) << bump;
    EXPECT_NEAR(study.gradient()[0], 0.5, 1e-4) << bump;
  }
}

}  // namespace
}  // namespace odeon::test
