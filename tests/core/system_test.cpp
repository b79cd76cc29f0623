#include "tests/support.h"

namespace odeon::test {
namespace {

std::string with_parameters(const std::string& parameters, const std::string& more = "") {
  return fmt::format(
      "physics:\n  equations: {{y: k}}\n  states: {{y: 0}}\n  parameters: {}\n{}\ntime: {{output: "
      "[2]}}",
      parameters, more);
}

TEST(Bindings, EachKindGivesItsValue) {
  const auto end_values = [](const std::string& parameters) {
    return Study(with_parameters(parameters), Backend::Eager).solve();
  };
  EXPECT_THAT(end_values("{k: 1/3}"), ElementsAre(DoubleNear(2.0 / 3, 1e-13)));
  EXPECT_THAT(end_values("{k: {nodes: [1, 3]}}"), Pointwise(DoubleNear(1e-13), {2, 6}));
  EXPECT_THAT(end_values("{k: {fit: 0.7, min: 0, max: 5}}"), ElementsAre(DoubleNear(1.4, 1e-13)));
  EXPECT_THAT(end_values("{k: {steps: [[0, 1], [0.5, 3]]}}"), ElementsAre(DoubleNear(5, 1e-13)));
  EXPECT_THAT(end_values("{k: {expr: 'a * t + node / nodes'}, a: {nodes: [1, 2]}}"),
              Pointwise(DoubleNear(1e-13), {2, 5}));
}

TEST(Bindings, VectorsOutputsAndResidualsWork) {
  const Study study(R"(
physics:
  equations: {x: -k * x, total: sum(x)}
  states: {x: [1, 2], total: {expr: 'k[1]'}}
  parameters: {k: [1, 3]}
  residual: {total: 10}
  outputs: {twice: 2 * x}
time: {output: [1]})");
  const auto columns = study.problem.system->result_columns();
  EXPECT_THAT(columns, ElementsAre("x[0]", "x[1]", "total", "twice[0]", "twice[1]"));
  const double first = std::exp(-1);
  const double second = 2 * std::exp(-3);
  const auto values =
      evaluate_columns(*study.model, study.problem.outputs, study.solution().states, columns);
  EXPECT_THAT(to_vector(values),
              Pointwise(DoubleNear(1e-8), {first, second, 13 + (1 - first) + (2 - second) / 3,
                                           2 * first, 2 * second}));
}

TEST(Bindings, MistakesAreNamedWithTheirLine) {
  EXPECT_THAT(error_of(with_parameters("{kk: 1}")), HasSubstr("model.yaml:2: 'k' has no value"));
  EXPECT_THAT(error_of(with_parameters("{k: {expr: rate}, rat: 1}")),
              HasSubstr("model.yaml:4: unknown name 'rate'; did you mean 'rat'?"));
  EXPECT_THAT(error_of(with_parameters("{k: {expr: a}, a: {expr: b}, b: {expr: a}}")),
              HasSubstr("in terms of itself"));
  EXPECT_THAT(error_of(with_parameters("{k: 1, y: 2}")), HasSubstr("the name 'y' is taken"));
  EXPECT_THAT(error_of(with_parameters("{k: sin(t)}")), HasSubstr("write {expr:"));
  EXPECT_THAT(error_of(with_parameters("{k: [1, 2]}")), HasSubstr("'y' has 1 element"));
  EXPECT_THAT(error_of(with_parameters("{k: {fit: 0, min: 0}}")), HasSubstr("strictly between"));
  EXPECT_THAT(error_of(with_parameters("{k: {steps: [[1, 0], [0.5, 1]]}}")),
              HasSubstr("must increase"));
  EXPECT_THAT(error_of(with_parameters("{k: {steps: [[1, 0]]}}")), HasSubstr("needed from t = 0"));
  EXPECT_THAT(error_of(with_parameters("{k: {nodes: [1, 2]}}", "  nodes: 3")),
              HasSubstr("lists 2 values, but there are 3"));
  EXPECT_THAT(error_of(with_parameters("{k: {column: u}}")), HasSubstr("needs a 'data.file'"));
}

TEST(Bindings, MisspeltParameterDoesNotLeaveTheDefaultInPlace) {
  EXPECT_THAT(error_of("physics: {module: swing, parameters: {inerta: 3}}\ntime: {end: 1}"),
              HasSubstr("did you mean 'inertia'?"));
  EXPECT_THAT(error_of("physics: {module: swing, states: {detla: 3}}\ntime: {end: 1}"),
              HasSubstr("did you mean 'delta'?"));
  EXPECT_THAT(error_of("physics: {module: swign}"), HasSubstr("did you mean 'swing'?"));
}

TEST(Bindings, HugeRequestsAreRefusedAtOnce) {
  EXPECT_THAT(error_of(with_parameters("{k: 1}", "  nodes: 1e12")),
              HasSubstr("physics.nodes must be from 1"));
  EXPECT_THAT(error_of("physics: {module: swing}\ntime: {end: 1, output: 1e-15}"),
              HasSubstr("the limit is"));
  EXPECT_THAT(error_of("physics: {module: swing}\ntime: {end: 1}\nsolver: {step: 1e-15}"),
              HasSubstr("max_steps"));
}

}  // namespace
}  // namespace odeon::test
