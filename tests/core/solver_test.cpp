#include "tests/support.h"

namespace odeon::test {
namespace {

class Solving : public OnEachBackend {
 protected:
  static std::vector<double> solve(const std::string& yaml, const std::string& csv = "") {
    return Study(yaml, GetParam(), csv).solve();
  }
};
INSTANTIATE_TEST_SUITE_P(, Solving, testing::Values(Backend::Fused, Backend::Eager), backend_name);

class EachMethod : public testing::TestWithParam<Method> {};
INSTANTIATE_TEST_SUITE_P(, EachMethod, testing::ValuesIn(methods()),
                         [](const auto& test) { return test.param.name; });

TEST_P(EachMethod, ConvergesAtItsOrder) {
  // Nonlinear, coupled and time-dependent, with the solution (exp(sin t), 1 / (1 + t^2)).
  const auto error = [](double step) {
    const auto end =
        Study(
            fmt::format(
                "physics:\n  equations: {{a: cos(t) * a^2 * exp(-sin(t)) + b - 1 / (1 + t^2), b: "
                "-2 * t * b^2 + a - exp(sin(t))}}\n"
                "  states: {{a: 1, b: 1}}\ntime: {{output: [1]}}\nsolver: {{method: {}, step: {}}}",
                GetParam().name, step))
            .solve();
    return std::hypot(end[0] - std::exp(std::sin(1)), end[1] - 0.5);
  };
  // Well-tuned methods have so small a leading term that the next one still shows, and adds to the
  // order.
  const double order = std::log2(error(1.0 / 64) / error(1.0 / 128));
  EXPECT_THAT(order,
              AllOf(testing::Gt(GetParam().order - 0.2), testing::Lt(GetParam().order + 0.7)));
}

TEST_P(EachMethod, ChoosesItsOwnStepsBetweenFarApartOutputs) {
  for (const auto backend : {Backend::Fused, Backend::Eager}) {
    const auto* tolerance =
        backend == Backend::Eager && GetParam().order == 1 ? ", rtol: 1e-6" : "";
    const auto yaml = fmt::format(
        "physics: {{equations: {{y: -y}}, states: {{y: 1}}}}\ntime: {{output: [0, 5]}}\nsolver: "
        "{{method: {}{}}}",
        GetParam().name, tolerance);
    EXPECT_NEAR(Study(yaml, backend).solve()[1], 0.0067379, 1e-7);
  }
}

TEST_P(Solving, ShortFaultLongAfterTheStartIsNotSteppedOver) {
  const auto states = solve(
      "physics: {module: swing, parameters: {p_max: {steps: [[0, 2.1], [5, 0], [5.1, "
      "2.1]]}}}\ntime: {output: [0, 8]}");
  EXPECT_NEAR(states[2], 0.386520, 1e-6);
  EXPECT_NEAR(states[3], 0.204528, 1e-6);
}

TEST_P(Solving, DenseOutputIsAccurateAndCostsNoSteps) {
  for (const auto* method : {"tsit5", "dopri5"}) {
    const auto study = [&](const std::string& output) {
      return Study(fmt::format("physics: {{equations: {{y: cos(t) * y}}, states: {{y: 1}}}}\ntime: "
                               "{{end: 30, output: {}}}\nsolver: {{method: {}}}",
                               output, method),
                   GetParam());
    };
    const auto dense = study("0.003");
    const auto solution = dense.solution();
    // A cubic alone misses by 2e-6.
    EXPECT_LT(
        difference(solution.states, to_tensor(dense.problem.outputs->times, {-1, 1}).sin().exp()),
        2e-7)
        << method;
    EXPECT_EQ(solution.steps, study("[30]").solution().steps);
  }
}

TEST_P(Solving, PulseIsExactHoweverItIsWritten) {
  for (const auto* solver : {"", "solver: {step: 5}"}) {
    const auto pulse = [&](const std::string& binding, const std::string& data = "") {
      return solve(fmt::format("physics: {{equations: {{y: u}}, states: {{y: 0}}, parameters: {{u: "
                               "{}}}}}\ntime: {{start: 0, output: [24]}}\n{}\n{}",
                               binding, data, solver),
                   "t,u\n0,0\n12,1\n12.25,0\n24,0\n")[0];
    };
    EXPECT_NEAR(pulse("{steps: [[0, 0], [12, 1], [12.25, 0]]}"), 0.25, 1e-13);
    EXPECT_NEAR(pulse("{column: u, interpolate: hold}", "data: {file: data.csv, time: t}"), 0.25,
                1e-13);
    EXPECT_NEAR(pulse("{expr: '12 <= t < 12.25'}"), 0.25, 1e-13);
    EXPECT_NEAR(pulse("{expr: '(t > 12) * (t <= 12.25)'}"), 0.25, 1e-13);
    EXPECT_NEAR(pulse("{expr: '1000 * (abs(t - 7.1) < 0.000125)'}"), 0.25, 1e-10);
    EXPECT_NEAR(pulse("{expr: '1000 * (t % 5 < 0.00005)'}"), 0.25, 1e-10);
  }
}

TEST_P(Solving, NodeGivesTheSameAloneAndAmongConstantOnes) {
  const auto first_node = [](int nodes) {
    return solve(
        fmt::format("physics: {{nodes: {}, equations: {{y: (node == 0) * cos(9 * t) * y}}, states: "
                    "{{y: 1}}}}\ntime: {{output: [7]}}",
                    nodes))[0];
  };
  EXPECT_NEAR(first_node(10'000), first_node(1), 1e-14);
}

TEST_P(Solving, UnixTimeKeepsItsDigitsInFloat32) {
  for (const auto* solver : {"", "solver: {step: 1}"}) {
    const Study study(fmt::format("physics: {{equations: {{y: (t - t0) / 60}}, states: {{y: {{fit: "
                                  "0}}}}, parameters: {{t0: 1.7e9}}}}\n"
                                  "time: {{start: 1.7e9, output: [1700000060]}}\n{}",
                                  solver),
                      GetParam());
    // Sixty float32 additions.
    EXPECT_NEAR(study.model->predict(study.problem.outputs, study.execution.in(Precision::Float32))
                    .states.item<double>(),
                30, 3e-5);
  }
}

TEST_P(Solving, ResultDependsOnNoScaleOfTimeOrState) {
  for (const double scale : {1e-11, 1e-3, 1e9}) {
    EXPECT_NEAR(solve(fmt::format("physics: {{equations: {{y: -y / tau}}, states: {{y: 1}}, "
                                  "parameters: {{tau: {0}}}}}\ntime: {{output: [{0}]}}",
                                  scale))[0],
                std::exp(-1), 1e-8);
    const auto wave = solve(fmt::format(
        "physics: {{equations: {{x: v, v: -x}}, states: {{x: {}, v: 0}}}}\ntime: {{output: [40]}}",
        scale * 1e-4));
    EXPECT_NEAR(wave[0] / (scale * 1e-4), std::cos(40), 1e-6);
  }
}

TEST_P(Solving, StateStopsAtItsLimitAndLeavesIt) {
  const auto states = solve(
      "physics:\n  equations: {y: 'where(t < 2, 1, -1)'}\n  states: {y: 0.5}\n  limits: {y: {max: "
      "1}}\ntime: {output: [0.49, 0.5, 0.51, 1.9, 2.5]}");
  EXPECT_THAT(states, Pointwise(DoubleNear(1e-9), {0.99, 1.0, 1.0, 1.0, 0.5}));
  EXPECT_THAT(states, testing::Each(testing::Le(1)));
  // Held from pi / 6 until the rate turns at pi / 2, between two outputs.
  EXPECT_NEAR(solve("physics: {equations: {y: cos(t)}, states: {y: 0}, limits: {y: {max: "
                    "0.5}}}\ntime: {output: [3]}")[0],
              std::sin(3) - 0.5, 1e-6);
}

TEST_P(Solving, BallBouncesAtTheRightTime) {
  const auto states = solve(
      "physics:\n  equations: {h: v, v: -2}\n  states: {h: 1, v: 0}\n  events: [{falls: h, set: "
      "{v: -0.5 * v}}]\ntime: {output: [1.7, 2.2]}");
  EXPECT_THAT(states, Pointwise(DoubleNear(1e-7), {0.21, -0.4, 0.06, 0.1}));
}

TEST_P(Solving, NanInATrialStepOnlyShortensIt) {
  EXPECT_NEAR(solve("physics: {equations: {y: -sqrt(y)}, states: {y: 1}}\ntime: {output: "
                    "[1.99]}\nsolver: {max_step: 10}")[0],
              2.5e-5, 1e-9);
}

TEST_P(Solving, NodeThatBlowsUpIsNamedAndSpoilsNoOther) {
  const Study study(
      "physics: {equations: {y: y^2}, states: {y: {nodes: [0.1, 1]}}}\ntime: {output: [0.5, 2]}",
      GetParam());
  const auto solution = study.solution();
  EXPECT_THAT(to_vector(solution.states),
              ElementsAre(DoubleNear(1 / 9.5, 1e-9), DoubleNear(0.125, 1e-9), DoubleNear(2, 1e-7),
                          testing::IsNan()));
  ASSERT_EQ(solution.failures.size(), 1);
  EXPECT_NEAR(solution.failures[0].time, 1, 1e-6);
  EXPECT_THAT(error_of([&] { study.solve(); }), HasSubstr("node 1 failed at t = 1"));
}

TEST_P(Solving, StiffnessIsNoticedAndSolved) {
  const auto solution = Study(
                            "physics:\n  equations: {a: -0.04 * a + 1e4 * b * c, b: 0.04 * a - 1e4 "
                            "* b * c - 3e7 * b^2, c: 3e7 * b^2}\n"
                            "  states: {a: 1, b: 0, c: 0}\ntime: {output: [40]}",
                            GetParam())
                            .solution();
  EXPECT_THAT(to_vector(solution.states),
              ElementsAre(DoubleNear(0.715827, 1e-6), DoubleNear(9.18553e-6, 1e-11),
                          DoubleNear(0.284164, 1e-6)));
  EXPECT_EQ(solution.method->name, "rodas4");
  EXPECT_LT(solution.steps, 1000);
}

TEST_P(Solving, EdgesOfTheSpanAreSafe) {
  EXPECT_THAT(solve("physics: {equations: {y: -y}, states: {y: 3}}\ntime: {start: 1, end: 1}"),
              ElementsAre(3));
  EXPECT_NEAR(solve("physics: {equations: {y: 1 / u}, states: {y: 0}, parameters: {u: {steps: [[0, "
                    "1], [2, 0]]}}}\ntime: {output: [2]}")[0],
              2, 1e-13);
  const std::string measured =
      "physics: {equations: {y: u}, states: {y: 0}, parameters: {u: {column: u}}}\ndata: {file: "
      "data.csv, time: t}\n";
  EXPECT_NEAR(solve(measured, "t,u\n0,0\n1,1\n2,3\n").back(), 2.5, 1e-13);
  EXPECT_THAT(error_of(measured + "time: {end: 2.5}", "t,u\n0,0\n1,1\n2,3\n"),
              HasSubstr("but 'time' asks for t = 0 to t = 2.5"));
}

TEST_P(Solving, TimesMayDifferByNodeAndRepeat) {
  const Study study(
      "physics: {equations: {y: -y}, states: {y: 1}}\ndata: {file: data.csv, time: t, node: n, "
      "observe: [y]}",
      GetParam(), "n,t,y\na,0,1\nb,0,1\na,0.3,1\nb,1,1\nb,1,2\na,2,1\nb,2,1\n");
  const auto& timeline = study.problem.observations.timeline;
  EXPECT_THAT(timeline->times, ElementsAre(0, 0.3, 2, 0, 1, 1, 2));
  EXPECT_LT(difference(study.model->predict(timeline, study.execution).states,
                       (-to_tensor(timeline->times, {-1, 1})).exp()),
            1e-8);
}

TEST(Solver, FixedStepThatDivergesIsAFailure) {
  const Study study(
      "physics: {equations: {y: -1e4 * y}, states: {y: 1}}\ntime: {end: 100, output: 10}\nsolver: "
      "{step: 0.1}");
  EXPECT_THAT(error_of([&] { study.solve(); }), HasSubstr("node 0 failed at t = 10"));
}

}  // namespace
}  // namespace odeon::test
