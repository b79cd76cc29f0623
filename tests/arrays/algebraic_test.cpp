#include <fmt/format.h>
#include <torch/csrc/jit/serialization/import.h>

#include "odeon/models/export/export.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

/// By the solver's settings.
class Algebraic : public testing::TestWithParam<const char*> {
 protected:
  static Study study(const std::string& yaml) { return Study(yaml + "\nsolver: " + GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(, Algebraic, testing::Values("{}", "{method: tsit5}", "{step: 0.005}"));

TEST_P(Algebraic, StartsSolvedAndHasTheGradientOfItsClosedForm) {
  // z = sqrt(k y), so sqrt(y) falls in a straight line. The guess 0 is where the slope vanishes.
  const auto tank = study(R"yaml(
physics:
  equations: {y: -z}
  algebraic: {z: z^2 - k * y}
  states: {y: 4, z: 0}
  parameters: {k: {fit: 2}}
time: {end: 1, output: 1})yaml");
  const double root = 2 - std::numbers::sqrt2 / 2;
  EXPECT_THAT(tank.solve(), Pointwise(DoubleNear(1e-8), {4.0, std::sqrt(8), root * root,
                                                         std::numbers::sqrt2 * root}));
  EXPECT_NEAR(tank.gradient()[0], -root / (2 * std::numbers::sqrt2), 1e-7);
}

TEST_P(Algebraic, IsSolvedAgainAfterAnEventThatItSetsOff) {
  // z = 2 y falls to 1 at t = log(2) / k. Then y starts again from 3.
  const auto refilled = study(R"yaml(
physics:
  equations: {y: -k * z / 2}
  algebraic: {z: z^3 + z - 8 * y^3 - 2 * y}
  states: {y: 1, z: 1}
  parameters: {k: {fit: 0.9}}
  events: [{falls: z - 1, set: {y: 3}}]
time: {end: 1, output: [1]})yaml");
  const double y = 6 * std::exp(-0.9);
  EXPECT_THAT(refilled.solve(), Pointwise(DoubleNear(1e-7), {y, 2 * y}));
  EXPECT_NEAR(refilled.gradient()[0], -y, 1e-6);
}

TEST_P(Algebraic, FollowsAnInputThatJumpsOnAnOutputTime) {
  const auto stepped = study(R"yaml(
physics:
  equations: {y: z}
  algebraic: {z: exp(z) - p}
  states: {y: 0, z: 30}
  parameters: {p: {steps: [[0, 1], [0.5, 20]]}}
time: {end: 1, output: 0.5})yaml");
  const double z = std::log(20);
  EXPECT_THAT(stepped.solve(), Pointwise(DoubleNear(1e-9), {0.0, 0.0, 0.0, z, z / 2, z}));
}

TEST_P(Algebraic, SwitchesWithAThresholdOfAState) {
  // y rises at k up to 0.5, and then at 3 k.
  const auto switched = study(R"yaml(
physics:
  equations: {y: z}
  algebraic: {z: "z - where(y < 0.5, k, 3 * k)"}
  states: {y: 0, z: 0}
  parameters: {k: {fit: 0.8}}
time: {end: 1, output: [1]})yaml");
  EXPECT_THAT(switched.solve(), Pointwise(DoubleNear(1e-9), {1.4, 2.4}));
  EXPECT_NEAR(switched.gradient()[0], 3, 1e-8);
}

TEST_P(Algebraic, ReadsAComparisonOfTimeAsWrittenOnItsEdge) {
  const auto switched = study(R"yaml(
physics:
  equations: {y: late + early}
  algebraic: {late: late - (t > 0.5), early: early - (t >= 0.5) - (t > 0)}
  states: {y: 0}
time: {end: 1, output: 0.5})yaml");
  EXPECT_THAT(switched.solve(),
              Pointwise(DoubleNear(1e-12), {0.0, 0.0, 0.0, 0.5, 0.0, 2.0, 2.0, 1.0, 2.0}));
}

TEST_P(Algebraic, FollowsAnInputThatJumpsAtTheEnd) {
  const auto stepped = study(R"yaml(
physics:
  equations: {y: z}
  algebraic: {z: z - p}
  states: {y: 0}
  parameters: {p: {steps: [[0, 2], [1, 3]]}}
time: {end: 1, output: [1]})yaml");
  EXPECT_THAT(stepped.solve(), Pointwise(DoubleNear(1e-12), {2.0, 3.0}));
}

TEST(AlgebraicSystem, StaysOnItsRootWhereThatTurnsSharplyAtZero) {
  // A titration: h - 1e-14 / h is what is left of the acid.
  for (const auto* base :
       {"equations: {b: 0.01}", "equations: {b: 0}, events: [{at: [5], set: {b: 0.2}}]"}) {
    for (const auto* balance : {"h + b - 1e-14 / h - 0.1", "h^2 + (b - 0.1) * h - 1e-14"}) {
      const auto found =
          Study(fmt::format("physics: {{{}, algebraic: {{h: '{}'}}, states: {{b: 0, h: 0.1}}}}\n"
                            "time: {{end: 20, output: [17.3]}}",
                            base, balance))
              .solve();
      EXPECT_NEAR(found[1] * (found[0] - 0.1) / 1e-14, 1, 1e-6) << base << ", " << balance;
    }
  }
}

TEST(AlgebraicSystem, KeepsASumOverThousandsOfStatesSparse) {
  // The mean stays, and each element is drawn to it.
  const Study mixed(R"yaml(
physics:
  equations: {u: m - u}
  algebraic: {m: m - mean(u)}
  states: {u: {expr: "linspace(0, 2, 5000)"}}
time: {end: 1, output: [1]})yaml");
  const auto exact = 1 + at::linspace(-1, 1, 5000, at::kDouble) * std::exp(-1);
  EXPECT_LT(difference(to_tensor(mixed.solve()).slice(0, 0, -1), exact), 1e-9);
}

TEST(ArrayExport, RefusesToReplaceASize) {
  const Study study(R"yaml(
physics:
  equations: {u: -k * cells * u}
  states: {u: {expr: "linspace(0, 1, cells)"}}
  parameters: {cells: 40, k: 0.01}
time: {end: 1})yaml");
  export_torchscript({study.model}, study.problem, study.folder / "model.pt", study.execution);
  auto module = torch::jit::load(study.folder / "model.pt");
  const auto run_with = [&](const std::string& name) {
    c10::Dict<std::string, Tensor> inputs;
    inputs.insert(name, at::ones({}, at::kDouble));
    return error_of([&] { module.forward({at::arange(2, at::kDouble), c10::IValue(), inputs}); });
  };
  EXPECT_EQ(run_with("k"), "no error");
  EXPECT_THAT(run_with("cells"), HasSubstr("cells"));
}

TEST(AlgebraicSystem, StaysOnItsRootAcrossJumps) {
  const auto after_jump = [](const std::string& equations, const std::string& guesses, double from,
                             double to) {
    return Study(fmt::format(
                     "physics: {{equations: {{y: 0}}, algebraic: {{{}}}, states: {{y: 0, {}}}, "
                     "parameters: {{p: {{steps: [[0, {}], [1, {}]]}}}}}}\ntime: {{end: 2, output: "
                     "[2]}}",
                     equations, guesses, from, to))
        .solve()[1];
  };
  for (const auto& [from, to] : {std::pair(0.9, -0.5), {0.8, -0.8}, {0.99, 0}, {-0.999, 0.999}})
    EXPECT_NEAR(after_jump("angle: sin(angle) - p", "angle: 0", from, to), std::asin(to), 1e-12);
  // No more can be bound than there is of either partner.
  EXPECT_NEAR(after_jump("c: (1 - c) * (p - c) - 0.01 * c", "c: 0", 1, 0.1),
              (1.11 - std::sqrt(1.11 * 1.11 - 0.4)) / 2, 1e-12);
  EXPECT_NEAR(after_jump("h: h + p - 0.1 - oh, oh: h * oh - 1e-14", "h: 0.1, oh: 0", 0.09, 0.11),
              1e-12, 1e-18);
  EXPECT_NEAR(after_jump("h: h^2 + (p - 0.1) * h - 1e-14", "h: 0.1", 0.2, 0), 0.1, 1e-12);
  // This branch ends on the way, and the variable falls onto the only one that is left.
  EXPECT_NEAR(after_jump("z: z^3 - 3 * z - p", "z: -2", -2, 18), 3, 1e-12);
}

TEST(AlgebraicSystem, NeedsNoEntryOnItsDiagonal) {
  const Study crossed(R"yaml(
physics:
  equations: {y: -a}
  algebraic: {a: b - 2 * y, b: a - y}
  states: {y: 1, a: 0, b: 0}
time: {end: 1, output: [1]})yaml");
  const double y = std::exp(-1);
  EXPECT_THAT(crossed.solve(), Pointwise(DoubleNear(1e-9), {y, y, 2 * y}));
}

TEST(AlgebraicSystem, OfHigherIndexOrWithoutSolutionGetsItsCause) {
  const auto cause = [](const std::string& equations) {
    return error_of([&] {
      Study(fmt::format(
                "physics: {{equations: {{y: a + b}}, algebraic: {{{}}}, states: {{y: 1, a: 1, "
                "b: 1}}}}\ntime: {{end: 1}}",
                equations))
          .solve();
    });
  };
  EXPECT_THAT(cause("a: y - 1, b: a + b"), AllOf(HasSubstr("'a'"), HasSubstr("index")));
  EXPECT_THAT(cause("a: a - y, b: a + y"), AllOf(HasSubstr("'b'"), HasSubstr("index")));
  EXPECT_THAT(cause("a: a + b - y, b: a + b"), HasSubstr("singular"));
  EXPECT_THAT(cause("a: a^2 + y, b: b"), AllOf(HasSubstr("t = 0"), HasSubstr("no solution")));
}

TEST(AlgebraicSystem, IsFittedByLevenbergMarquardt) {
  Study cell(R"yaml(
physics:
  equations: {soc: -i / 3000}
  algebraic: {i: i * v - 10}
  states: {soc: 1, i: 2}
  parameters: {r: {fit: 0.1}}
  outputs: {v: 3.2 + soc - r * i}
time: {end: 600, output: 60}
data: {simulate: {parameters: {r: 0.03}}, observe: [v]})yaml");
  EXPECT_NEAR(cell.train().estimates.at(0).value, 0.03, 1e-8);
}

/// The export compares itself with the library.
double export_error(const std::string& yaml) {
  const Study study(yaml);
  return export_torchscript({study.model}, study.problem, study.folder / "model.pt",
                            study.execution);
}

TEST(ArrayExport, CarriesAlgebraicEquationsThroughAnEvent) {
  EXPECT_LT(export_error(R"yaml(
physics:
  equations: {y: -z}
  algebraic: {z: z^3 + z - y}
  states: {y: 1, z: 0}
  events: [{at: [0.5], set: {y: 2}}]
time: {end: 1, output: 0.25})yaml"),
            1e-9);
}

TEST(ArrayExport, CarriesStencilsAndANetworkInEachCell) {
  for (const auto* solver : {"{}", "{step: 0.05}", "{method: rodas5p}"}) {
    EXPECT_LT(export_error(std::string(R"yaml(
physics:
  equations: {u: "diff(diff(concat(0, u, 1))) + growth - mean(u)"}
  states: {u: {expr: "sin(linspace(0, 3, 50))"}}
  parameters: {growth: {network: {inputs: [u], each: true, output_gain: 1}}}
time: {end: 1, output: 0.5}
solver: )yaml") + solver),
              1e-9);
  }
}

}  // namespace
}  // namespace odeon::test
