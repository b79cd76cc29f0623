#include <torch/csrc/autograd/autograd.h>

#include "odeon/core/solve/solver.h"
#include "tests/agreement.h"

namespace odeon::test {
namespace {

class SingularStart : public OnEachBackend {
 protected:
  /// The loss's gradient, by reverse mode and from the Jacobian, equals central differences.
  static void expect_true_gradient(const std::string& yaml, double tolerance) {
    SCOPED_TRACE(yaml);
    const Study study(yaml, GetParam());
    auto objective = objective_of(study, study.execution);
    const auto point = objective.point() + 0.1;
    constexpr double kNudge = 1e-4;
    std::vector<double> differences;
    for (const auto& unit : at::eye(point.numel(), at::kDouble).unbind()) {
      differences.push_back((objective.evaluate(point + kNudge * unit, false).loss -
                             objective.evaluate(point - kNudge * unit, false).loss) /
                            (2 * kNudge));
    }
    const auto expected = to_tensor(differences);
    const auto size = expected.abs().max();
    const auto found = objective.evaluate(point, true);
    ASSERT_TRUE(found.is_finite());
    EXPECT_LT(difference(found.gradient / size, expected / size), tolerance);
    EXPECT_LT(difference(2 * objective.linearise(point).gradient / size, expected / size),
              tolerance);
  }
};
INSTANTIATE_TEST_SUITE_P(, SingularStart, testing::Values(Backend::Fused, Backend::Eager),
                         backend_name);

/// Every term is singular at the start, where x and y are 0.
std::string singular_terms(const std::string& zeros, const std::string& solver) {
  return fmt::format(R"yaml(
physics:
  equations:
    x: 1 - k * sqrt(x) - k * x * log(x / n) / 7
    y: k * abs(x)^0.7 + x^n / 3 + sqrt(x^2 + y^2) / 5 + x * atan2(y, x) + 1 / (1 + (k / x)^2)
  states: {{x: {0}, y: {0}}}
  parameters: {{k: {{fit: 0.3}}, n: {{fit: 0.6}}}}
  outputs: {{flow: "sum(sqrt(k * y) + x^n + acos(1 - k * x))"}}
time: {{end: 1, output: 0.25}}
data: {{simulate: {{}}, observe: [y, flow]}}
solver: {1})yaml",
                     zeros, solver);
}

// Differences of fixed steps err by the square of the nudge. Those of adaptive steps also hold the
// solver's error, divided by the nudge.

TEST_P(SingularStart, FixedStepsHaveTheTrueGradient) {
  expect_true_gradient(singular_terms("0", "{step: 0.05}"), 1e-6);
}

TEST_P(SingularStart, AdaptiveStepsHaveTheTrueGradient) {
  expect_true_gradient(singular_terms("0", "{max_step: 1}"), 1e-3);
}

TEST_P(SingularStart, StiffStepsHaveTheTrueGradient) {
  expect_true_gradient(singular_terms("0", "{method: rodas4, step: 0.05}"), 1e-6);
}

TEST_P(SingularStart, ArraysHaveTheTrueGradient) {
  const std::string zeros = "{expr: 'linspace(0, 0, 20)'}";
  expect_true_gradient(singular_terms(zeros, "{step: 0.125}"), 1e-6);
  if (GetParam() == Backend::Fused)
    expect_true_gradient(singular_terms(zeros, "{method: rodas4, step: 0.05}"), 1e-6);
}

TEST_P(SingularStart, FittedStartAtZeroHasTheGradientOfItsClosedForm) {
  // For one state, dh(t)/dh(0) = f(h(t)) / f(h(0)).
  const Study study(
      "physics: {equations: {h: 1 - sqrt(h) / 3}, states: {h: {fit: 0}}}\n"
      "time: {end: 2, output: 1}\nsolver: {max_step: 1}",
      GetParam());
  // The first step, however short, cannot follow an infinite slope.
  EXPECT_NEAR(study.gradient()[0], 1 - std::sqrt(study.solve().back()) / 3, 1e-3);
}

TEST_P(SingularStart, TankThatDrainsKeepsTheGradientOfWhatItGave) {
  // The tank gives sqrt(h) = 1 - k t / 2 until it is empty, so its integral is 1 / k.
  for (const std::string tank : {"{given: sqrt(h), h: -k * sqrt(h)}, limits: {h: {min: 0}}",
                                 "{given: 'sqrt(max(h, 0))', h: '-k * sqrt(max(h, 0))'}"}) {
    const Study study("physics: {equations: " + tank +
                          ", states: {h: 1, given: 0}, parameters: {k: {fit: 0.7}}}\n"
                          "time: {end: 5, output: 1}\nsolver: {max_step: 1}",
                      GetParam());
    EXPECT_NEAR(study.gradient()[0], -1 / (0.7 * 0.7), 1e-5) << tank;
  }
}

/// Fills like a tank, with entropy as a loss.
class RootedModule : public Physics {
 public:
  PhysicsInfo info() const override {
    return {.states = {{.name = "h", .default_value = {0}}}, .parameters = {{.name = "k"}}};
  }
  Tensor rhs(const Tensor& /*time*/, const Tensor& h, const Parameters& parameters) const override {
    const auto k = parameters("k").unsqueeze(1);
    return 1 - k * h.sqrt() - h.pow(k) / 3 - at::xlogy(h, h) / 7 - at::hypot(h, k * h) / 5;
  }
};

TEST_P(SingularStart, ModulesNeedNoGuardsOfTheirOwn) {
  const auto system = std::make_shared<const System>(SystemOptions{
      .physics = std::make_shared<RootedModule>(), .parameters = {{"k", Fit{.start = {0.4}}}}});
  const auto timeline = std::make_shared<const Timeline>(Timeline::uniform(1, 0, Numbers{1}));
  for (const auto* method : {"rk4", "rodas4"}) {
    const Solver solver(system, {}, {.method = method, .step = 0.02}, {GetParam()}, timeline);
    const auto end_for = [&](const Tensor& k) { return solver.trial(k, {}, {}).states.sum(); };
    const auto k = at::full({1, 1}, 0.4, at::kDouble).requires_grad_();
    const auto expected = (end_for(k + 1e-5) - end_for(k - 1e-5)) / 2e-5;
    EXPECT_NEAR(torch::autograd::grad({end_for(k)}, {k})[0].item<double>(), expected.item<double>(),
                1e-7);
  }
}

TEST(SingularFormula, ProductWithALogarithmTakesItsLimit) {
  for (const auto* zero : {"0 * 1 * log(0)", "sin(0) * (1 - 2 * log10(0))", "log(1 / 0) * sin(0)"})
    EXPECT_EQ(constant_formula(zero), 0) << zero;
  EXPECT_EQ(constant_formula("sin(1) * log(0)"), -INFINITY);
}

TEST(SingularFit, TankThatFillsFromEmptyFindsItsOutflow) {
  const Folder folder;
  const auto metrics =
      train_file(source_file("tests/cases/fits/root_at_zero.yaml"), folder / "run");
  EXPECT_NEAR(metrics["parameters"]["k"], 0.5, 0.005);  // Several standard errors.
}

TEST(SingularFit, HillTermThatStartsAtZeroFindsItsExponent) {
  const Folder folder;
  const auto metrics =
      train_file(source_file("tests/cases/fits/power_at_zero.yaml"), folder / "run");
  EXPECT_NEAR(metrics["parameters"]["n"], 1.7, 0.05);
  EXPECT_NEAR(metrics["parameters"]["K"], 3, 0.05);
}

}  // namespace
}  // namespace odeon::test
