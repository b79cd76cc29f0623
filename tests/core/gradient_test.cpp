#include <torch/csrc/autograd/autograd.h>

#include "tests/support.h"

namespace odeon::test {
namespace {

class Gradients : public OnEachBackend {
 protected:
  static std::vector<double> gradient(const std::string& physics, double end,
                                      const std::string& more = "", const std::string& csv = "") {
    return Study(fmt::format("physics: {{{}}}\ntime: {{start: 0, output: [{}]}}\n{}", physics, end,
                             more),
                 GetParam(), csv)
        .gradient();
  }
};
INSTANTIATE_TEST_SUITE_P(, Gradients, testing::Values(Backend::Fused, Backend::Eager),
                         backend_name);

TEST_P(Gradients, AreRightWhereTheStatesRest) {
  // The longest step is lifted, so that only the control of the gradient's own error is at work.
  const std::string free_steps = "solver: {max_step: 100}";
  EXPECT_NEAR(gradient("equations: {y: -y + p}, states: {y: 0}, parameters: {p: {fit: 0}}", 10,
                       free_steps)[0],
              0.9999546, 1e-6);
  EXPECT_NEAR(
      gradient("module: swing, parameters: {damping: 0, p_mech: {fit: 0.8}}", 2, free_steps)[0],
      0.600912, 2e-6);
  EXPECT_NEAR(gradient("equations: {y: p * cos(9 * t)}, states: {y: 0}, parameters: {p: {fit: 0}}",
                       2, free_steps)[0],
              std::sin(18) / 9, 1e-6);
}

TEST_P(Gradients, ReachASwitchingTime) {
  for (const auto* solver : {"", "solver: {step: 0.3}"}) {
    EXPECT_NEAR(gradient("equations: {y: t < T}, states: {y: 0}, parameters: {T: {fit: 0.5}}", 1,
                         solver)[0],
                1, 1e-12);
  }
  EXPECT_NEAR(gradient("equations: {y: t * (t < T)}, states: {y: 0}, parameters: {T: {fit: 0.5}}",
                       1, "solver: {step: 0.3}")[0],
              0.5, 1e-12);
  // y(1) = exp(-2 T^2 - (1 - T^2)).
  EXPECT_NEAR(
      gradient("equations: {y: -y * (1 + (t < T^2))}, states: {y: 1}, parameters: {T: {fit: 0.6}}",
               1)[0],
      -1.2 * std::exp(-1.36), 1e-7);
}

TEST_P(Gradients, ReachInitialStatesAndLimits) {
  EXPECT_NEAR(gradient("equations: {y: -y^2}, states: {y: {fit: 1}}", 2)[0], 1.0 / 9, 1e-7);
  const auto full = gradient(
      "equations: {y: 'where(t < 2, p, -1)'}, states: {y: 0}, parameters: {p: {fit: 0.9}, cap: "
      "{fit: 1}}, limits: {y: {max: cap}}",
      2.5);
  EXPECT_THAT(full, Pointwise(DoubleNear(1e-7), {0, 1}));
}

TEST_P(Gradients, SeeAnEventMove) {
  // The ball lands at s = sqrt(h0), and h(t) = s (t - s) - (t - s)^2.
  EXPECT_NEAR(gradient("equations: {h: v, v: -2}, states: {h: {fit: 1}, v: 0}, events: [{falls: h, "
                       "set: {v: -0.5 * v}}]",
                       1.7)[0],
              (3 * 1.7 - 4) / 2, 1e-6);
}

TEST_P(Gradients, AreRightOnFastDecayByEveryRoute) {
  for (const auto* solver :
       {"", "solver: {gradient: adjoint}", "solver: {method: rodas4, rtol: 1e-7}"}) {
    EXPECT_NEAR(
        gradient("equations: {y: -k * (y - sin(t))}, states: {y: 0}, parameters: {k: {fit: 20}}", 2,
                 solver)[0],
        -8.06405e-4, 2e-9)
        << solver;
  }
}

TEST_P(Gradients, ContinuousAdjointAgreesWithBackpropagationOnANonlinearSystem) {
  const std::string swing =
      "module: swing, states: {delta: {fit: 1}}, parameters: {inertia: {fit: 5}}";
  EXPECT_THAT(gradient(swing, 0.5, "solver: {gradient: adjoint}"),
              Pointwise(DoubleNear(1e-6), gradient(swing, 0.5)));
}

TEST_P(Gradients, FollowAMeasuredInput) {
  EXPECT_NEAR(
      gradient("equations: {y: p * u}, states: {y: 0}, parameters: {p: {fit: 3}, u: {column: u}}",
               2, "data: {file: data.csv, time: t}", "t,u\n0,0\n1,1\n2,0\n")[0],
      1, 1e-12);
}

TEST_P(Gradients, UntakenBranchDoesNotPoisonThem) {
  const Study study(
      "physics: {equations: {y: '-k * where(y > 0, sqrt(y), 0)'}, states: {y: 1}, parameters: {k: "
      "{fit: 1}}}\ntime: {output: [3]}",
      GetParam());
  EXPECT_NEAR(study.solve()[0], 0, 1e-9);
  // The sensitivity vanishes like sqrt(y), so an error of 1e-10 in y leaves 1e-5.
  EXPECT_NEAR(study.gradient()[0], 0, 1e-5);
}

TEST_P(Gradients, SecondDerivativesAreNotZero) {
  const Study study(
      "physics: {equations: {y: -k * y}, states: {y: {expr: k}}, parameters: {k: {fit: "
      "0.5}}}\ntime: {output: [2]}\nsolver: {step: 0.02}",
      GetParam());
  const auto k = at::full({1, 1}, 0.5, at::kDouble).requires_grad_();
  const auto end =
      study.model->as<Ude>()->solver(study.problem.outputs, study.execution)->solve(k).states.sum();
  const auto first = torch::autograd::grad({end}, {k}, {}, true, true)[0];
  // y(2) = k exp(-2 k).
  EXPECT_NEAR(first.item<double>(), 0, 1e-8);
  EXPECT_NEAR(torch::autograd::grad({first.sum()}, {k})[0].item<double>(), -2 * std::exp(-1), 1e-8);
}

}  // namespace
}  // namespace odeon::test
