#include <torch/csrc/autograd/autograd.h>

#include "odeon/core/system/system_ode.h"
#include "odeon/trainers/scaling.h"
#include "odeon/trainers/shooting.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

/// `formula` is the constant derivative of a state `y` of this size, so y(1) is its value.
std::string with_vector_rate(const std::string& formula, size_t size) {
  return fmt::format(R"yaml(
physics:
  equations: {{y: "{}"}}
  states: {{y: {{expr: "linspace(0, 0, {})"}}}}
  parameters:
    x: {{steps: [[0, [1, 2, 4, 8, 16]]]}}
    n: 5
    half: {{expr: (n - 1) / 2}}
    A: [[1, 2, 3], [4, 5, 6]]
    B: {{expr: 2 * A}}
    mean: 3
time: {{output: [1]}})yaml",
                     formula, size);
}

class VectorFormula : public OnEachBackend {};
INSTANTIATE_TEST_SUITE_P(, VectorFormula, testing::Values(Backend::Eager, Backend::Fused),
                         backend_name);

TEST_P(VectorFormula, GivesWhatNumPyDoes) {
  const std::vector<std::pair<std::string, Numbers>> cases{
      {"x[1:-1]", {2, 4, 8}},
      {"x[:half]", {1, 2}},
      {"x[half:]", {4, 8, 16}},
      {"x[::2]", {1, 4, 16}},
      {"x[3::-2]", {8, 2}},
      {"x[::-1][1:][0]", {8}},
      {"x[-1] + x[n - 2]", {24}},
      {"roll(x, 1)", {16, 1, 2, 4, 8}},
      {"roll(x, -n - 2)", {4, 8, 16, 1, 2}},
      {"diff(concat(0, x, mean))", {1, 1, 2, 4, 8, -13}},
      {"mean(x) + mean", {9.2}},
      {"max(x) - min(x)", {15}},
      {"min(x, 3)", {1, 2, 3, 3, 3}},
      {"linspace(x[0], 2, n)", {1, 1.25, 1.5, 1.75, 2}},
      {"A @ x[:3]", {17, 38}},
      {"-B @ x[:3] + 1", {-33, -75}},
      {"x[:2] @ A", {9, 12, 15}},
      {"x @ x", {341}}};
  std::string all;
  Numbers expected;
  for (const auto& [formula, values] : cases) {
    all += (all.empty() ? "" : ", ") + formula;
    expected.insert(expected.end(), values.begin(), values.end());
  }
  const Study study(with_vector_rate("concat(" + all + ")", expected.size()), GetParam());
  EXPECT_THAT(study.solve(), Pointwise(DoubleNear(1e-11), expected));
  EXPECT_THAT(study.problem.system->structural_parameters(),
              testing::UnorderedElementsAre("n", "half"));
}

TEST_P(VectorFormula, HeatDecaysAtTheStencilsOwnRate) {
  const Study study(R"yaml(
physics:
  equations: {u: "k * diff(diff(concat(0, u, 0)))"}
  states: {u: {expr: "sin(pi * linspace(1, cells, cells) / (cells + 1))"}}
  parameters: {cells: 12, k: {fit: 1/3}}
time: {output: [2]})yaml",
                    GetParam());
  const double angle = std::numbers::pi / 13;
  const double exponent = 2 * (2 * std::cos(angle) - 2);
  const double first = std::exp(exponent / 3) * std::sin(angle);
  // The solver's tolerance bounds both.
  EXPECT_NEAR(study.solve()[0], first, 1e-7);
  EXPECT_NEAR(study.gradient()[0], exponent * first, 1e-7);
}

TEST_P(VectorFormula, FittedMatrixHasTheGradientOfItsExponential) {
  const Study study(R"yaml(
physics:
  equations: {x: A @ x}
  states: {x: [0, 1]}
  parameters: {A: {fit: [[0, 1/3], [0, 0]]}}
time: {output: [1]})yaml",
                    GetParam());
  // The integral over s of exp(A (1 - s)) dA exp(A s), in which exp(A s) = 1 + A s.
  EXPECT_THAT(study.gradient(), Pointwise(DoubleNear(1e-9), {1.0 / 6, 1.0, 1.0 / 54, 1.0 / 6}));
}

TEST(VectorFormulas, BrusselatorMatchesALoopOverItsCells) {
  constexpr int kCells = 6;
  constexpr int kSteps = 100'000;
  Numbers u(kCells + 2, 1);
  Numbers v(kCells + 2, 3);
  for (int i = 1; i <= kCells; ++i) u[i] += std::sin(2 * std::numbers::pi * i / (kCells + 1));
  const double diffusion = 0.02 * (kCells + 1) * (kCells + 1);
  for (int step = 0; step < kSteps; ++step) {
    const auto p = u;
    const auto q = v;
    for (int i = 1; i <= kCells; ++i) {
      const double reaction = p[i] * p[i] * q[i] - 3 * p[i];
      u[i] += (1 - p[i] + reaction + diffusion * (p[i - 1] - 2 * p[i] + p[i + 1])) / kSteps;
      v[i] += (-reaction + diffusion * (q[i - 1] - 2 * q[i] + q[i + 1])) / kSteps;
    }
  }
  const auto problem = Config::load(source_file("examples/brusselator.yaml"),
                                    {"physics.parameters.cells=6", "time={output: [1]}"})
                           .make_problem({});
  const auto states = to_vector(Ude(problem).forward(problem.outputs));
  // Euler's error is about its step.
  for (int i = 0; i < kCells; ++i) EXPECT_NEAR(states[i], u[i + 1], 1e-4);
}

TEST(VectorFormulas, ABranchKeepsTheGradientOfElementsThatItMoves) {
  const auto x = to_tensor(Numbers{1, -1, 2}, {1, 3}).requires_grad_();
  const auto value =
      Formula("where(x > 0, roll(x, 1), 0)")([&](const std::string&) { return x.alias(); });
  EXPECT_THAT(to_vector(torch::autograd::grad({value.sum()}, {x})[0]), ElementsAre(0, 1, 1));
}

TEST(VectorFormulas, MistakesNameTheFormulaAndTheSizes) {
  const auto error = [](const std::string& formula) {
    return error_of(with_vector_rate(formula, 5));
  };
  EXPECT_THAT(
      error("x + diff(x)"),
      HasSubstr("model.yaml:3: in the formula 'x + diff(x)', '+' meets vectors of 5 and 4"));
  EXPECT_THAT(error("diff(x)"), HasSubstr("'y' has 5 element(s), but its derivative has 4"));
  EXPECT_THAT(error("x[5]"), HasSubstr("the index 5 is outside a vector of 5"));
  EXPECT_THAT(error("x[:9]"), HasSubstr("a slice reaches 9"));
  EXPECT_THAT(error("x[3:1]"), HasSubstr("takes none"));
  EXPECT_THAT(error("x[n / 2]"), HasSubstr("whole number, got 2.5"));
  EXPECT_THAT(error("roll(x, t)"), HasSubstr("'t' changes with time"));
  EXPECT_THAT(error("A @ x[:2]"), HasSubstr("a 2 by 3 matrix by a vector of 2"));
  EXPECT_THAT(error("A @ concat(x, 0)"), HasSubstr("a 2 by 3 matrix by a vector of 6"));
  EXPECT_THAT(error("concat(A) @ x[:3]"), HasSubstr("a list of rows"));
  EXPECT_THAT(error("linspace(0, 1, 1e12)"), HasSubstr("1 to 1000000 elements"));
}

std::string with_cells(const std::string& cells, const std::string& more = "") {
  return fmt::format(R"yaml(
physics:
  equations: {{u: -u, v: -v}}
  states: {{u: {{expr: "linspace(0, 1, cells)"}}, v: {{expr: 2 * initial(u)}}}}
  parameters: {{cells: {}}}
time: {{output: [1]}}
{})yaml",
                     cells, more);
}

TEST(VectorFormulas, AStateTakesTheSizeOfItsInitialValue) {
  EXPECT_THAT(Study(with_cells("2"), Backend::Eager).problem.system->result_columns(),
              ElementsAre("u[0]", "u[1]", "v[0]", "v[1]"));
}

TEST(VectorFormulas, ACountCannotVary) {
  EXPECT_THAT(error_of(with_cells("{fit: 3}")), HasSubstr("'cells' is fitted"));
  EXPECT_THAT(error_of(with_cells("{nodes: [3, 4]}")), HasSubstr("differs from node to node"));
  EXPECT_THAT(error_of(with_cells("{range: [3, 5]}")), HasSubstr("is swept"));
  EXPECT_THAT(error_of(with_cells("{expr: 3 + t}")), HasSubstr("since 't' changes with time"));
  EXPECT_THAT(error_of(with_cells("3", "data: {simulate: {parameters: {cells: 4}}}")),
              HasSubstr("data.simulate cannot change a size"));
}

TEST(VectorFormulas, InitialJacobianOfAProfileIsItsDerivative) {
  const Study study(R"yaml(
physics:
  equations: {u: -k * u}
  states: {u: {expr: "a^2 * linspace(1, 3, 3)"}}
  parameters: {a: {fit: 1/3}, k: {fit: 1}}
time: {output: [1]})yaml",
                    Backend::Eager);
  const EpisodeInputs inputs(study.problem.system, study.problem.outputs);
  EXPECT_THAT(to_vector(inputs.initial_jacobian(inputs.fitted_starts())),
              Pointwise(DoubleNear(1e-14), {2.0 / 3, 0.0, 4.0 / 3, 0.0, 2.0, 0.0}));
}

TEST(ObservedVector, StandsForItsElementsAndSizesAnObservedStart) {
  const Study study(R"yaml(
physics:
  equations: {u: -u}
  states: {u: {observed: first}}
  outputs: {twice: 2 * u}
data: {file: data.csv, time: t, observe: {u: u, twice: {column: w, scale: 10}}})yaml",
                    Backend::Eager, "t,u[1],u[0],w[0],w[1]\n0,2,1,3,4\n1,6,5,7,8\n");
  EXPECT_THAT(study.problem.observations.names(),
              ElementsAre("u[0]", "u[1]", "twice[0]", "twice[1]"));
  EXPECT_THAT(to_vector(study.problem.observations.values),
              ElementsAre(1, 2, 30, 40, 5, 6, 70, 80));
  EXPECT_THAT(study.solve(),
              Pointwise(DoubleNear(1e-7), {1.0, 2.0, std::exp(-1), 2 * std::exp(-1)}));
}

/// What the solver is given as the rate at these states.
Numbers lowered_rate(const std::shared_ptr<const System>& system, const Numbers& states) {
  const EpisodeInputs inputs(system,
                             std::make_shared<Timeline>(Timeline::uniform(1, 0, Numbers{1})));
  auto point = inputs.points({0}, {0});
  point.state = to_tensor(states, {1, -1});
  point.fitted = inputs.fitted_starts();
  return to_vector(ode_of(system, {}).rate(point));
}

std::string with_algebraic(const std::string& physics, const std::string& more = "") {
  return fmt::format(R"yaml(
physics:
  equations: {{soc: -i}}
  algebraic: {{i: i * v - 10}}
  outputs: {{v: 3 + soc - i / 4}}
  {}
time: {{end: 1}}
{})yaml",
                     physics, more);
}

TEST(AlgebraicVariable, IsAStateWhoseRateIsItsEquation) {
  const Study study(with_algebraic("states: {soc: 1}"));
  const auto& system = study.problem.system;
  EXPECT_THAT(system->result_columns(), ElementsAre("soc", "i", "v"));
  EXPECT_THAT(ode_of(system, {}).algebraic, ElementsAre(1));
  EXPECT_THAT(lowered_rate(system, {1, 2}), ElementsAre(-2, 2 * 3.5 - 10));
}

TEST(AlgebraicVariable, TakesTheSizeOfItsFirstGuess) {
  const Study study(with_algebraic("states: {soc: [1, 2], i: {expr: 0 * initial(soc)}}"));
  EXPECT_THAT(ode_of(study.problem.system, {}).algebraic, ElementsAre(2, 3));
  EXPECT_THAT(lowered_rate(study.problem.system, {1, 2, 2, 4}), ElementsAre(-2, -4, -3, 6));
}

class BalancedPair : public Physics {
 public:
  PhysicsInfo info() const override {
    return {.states = {{.name = "z", .algebraic = true}, {.name = "y", .default_value = {1}}}};
  }
  Tensor rhs(const Tensor& /*time*/, const Tensor& state,
             const Parameters& /*parameters*/) const override {
    return at::stack({state.sum(1), state.select(1, 0)}, 1);
  }
};

TEST(AlgebraicVariable, CanBeDeclaredByAModuleAndAddedToOne) {
  const auto system = std::make_shared<const System>(SystemOptions{
      .physics = std::make_shared<BalancedPair>(), .algebraic = {{"w", Formula("w - y * z")}}});
  EXPECT_THAT(ode_of(system, {}).algebraic, ElementsAre(0, 2));
  EXPECT_THAT(lowered_rate(system, {2, 3, 7}), ElementsAre(5, 2, 1));
}

TEST(AlgebraicVariable, WhatItCannotDoIsRefused) {
  EXPECT_THAT(error_of(with_algebraic("states: {soc: 1}\n  limits: {i: {min: 0}}")),
              HasSubstr("cannot have limits"));
  EXPECT_THAT(error_of(with_algebraic("states: {soc: 1, i: {fit: 2}}")),
              HasSubstr("only a first guess"));
  EXPECT_THAT(error_of(with_algebraic("states: {soc: [1, 2]}")),
              HasSubstr("a first guess of that size"));
  EXPECT_THAT(
      error_of([] { Study(with_algebraic("states: {soc: 1}", "train: {method: pinn}")).train(); }),
      HasSubstr("a PINN cannot follow the algebraic variable 'i'"));
  EXPECT_THAT(error_of(with_algebraic("states: {soc: {range: [0, 1]}}",
                                      "train: {method: pinn, horizon: 1}")),
              HasSubstr("a surrogate cannot follow the algebraic variable 'i'"));
}

TEST(AlgebraicVariable, NeedNotBeObservedForASegmentToStart) {
  const Study study(
      with_algebraic("states: {soc: 1}", "data: {file: data.csv, time: t, observe: [soc]}"),
      Backend::Eager, "t,soc\n0,1\n0.25,2\n0.5,3\n0.75,4\n1,5\n");
  EXPECT_EQ(
      cut_into_segments(study.problem.observations, *study.problem.system, 2).timeline->size(), 3);
}

TEST(AlgebraicVariable, ScalesATermThatOnlyItsEquationReads) {
  const Study study(R"yaml(
physics:
  equations: {y: -z}
  algebraic: {z: 1000 * (z - y) - extra}
  states: {y: 1}
  parameters: {extra: {network: {inputs: [y]}}}
data: {file: data.csv, time: t, observe: [y, z]})yaml",
                    Backend::Eager, "t,y,z\n0,1,1\n1,5,5\n");
  // z has a spread of 2, which is worth 2000 in its equation.
  EXPECT_NEAR(TypicalPoints(study.problem, study.problem.observations, {}).rate[1].item<double>(),
              2000, 1e-5);
}

}  // namespace
}  // namespace odeon::test
