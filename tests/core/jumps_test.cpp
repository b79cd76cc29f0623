#include "tests/support.h"

namespace odeon::test {
namespace {

/// A charge `q`, and a voltage `v` that follows the current `i` at once.
std::string stepped_cell(const std::string& data = "", const std::string& interpolate = "linear",
                         const std::string& rest = "") {
  return fmt::format(
      "physics: {{equations: {{q: i}}, states: {{q: 0}}, outputs: {{v: q + 10 * i}},\n"
      "  parameters: {{i: {{column: i, interpolate: {}}}}}}}\n"
      "data: {{file: data.csv, time: t, {}}}\n{}",
      interpolate, data, rest);
}

/// The model's value minus the observed one, for each observation.
std::vector<double> observation_misses(const Study& study) {
  const auto& observations = study.problem.observations;
  const auto states = study.model->predict(observations.timeline, study.execution).states;
  return to_vector(
      evaluate_columns(*study.model, observations.timeline, states, observations.names()) -
      observations.values);
}

auto are_zeros(size_t count) {
  // An observation before a jump is compared 1e-11 of the episode earlier.
  return Pointwise(DoubleNear(1e-8), std::vector<double>(count));
}

TEST(Jumps, TwoRowsAtOneTimeAreItsSides) {
  const Config config(Setting::load(source_file("tests/cases/files/step_change_rows.yaml")));
  const auto problem = config.make_problem({});
  EXPECT_THAT(to_vector(Ude(problem).forward(problem.outputs, {Backend::Eager})),
              Pointwise(DoubleNear(1e-12), {0, 5, 10, 10, 10}));
}

TEST(Jumps, EachObservationMeetsItsOwnSide) {
  const std::string csv =
      "t,i,v\n0,1,10\n5,1,15\n10,1,20\n10,-2,-10\n15,-2,-20\n20,-2,-30\n20,0,-10\n";
  for (const auto* interpolate : {"linear", "hold", "cubic"}) {
    EXPECT_THAT(
        observation_misses(Study(stepped_cell("observe: [v]", interpolate), Backend::Eager, csv)),
        are_zeros(7))
        << interpolate;
  }
}

TEST(Jumps, DatesDerivedColumnsAndNewestFirstWorkAlike) {
  const Study study(
      stepped_cell("observe: [v], columns: {i: {expr: watts / volts}}", "linear",
                   "time: {unit: seconds}"),
      Backend::Eager,
      "t,watts,volts,v\n2024-05-06 00:00:15,-8,4,-20\n2024-05-06 00:00:10,-8,4,-10\n"
      "2024-05-06 00:00:10,4,4,20\n2024-05-06 00:00:05,4,4,15\n2024-05-06 00:00:00,4,4,10\n");
  EXPECT_THAT(observation_misses(study), are_zeros(5));
}

TEST(Jumps, ObservationInOnlyOneOfTheRowsKeepsItsSide) {
  const Study study(stepped_cell("observe: [v]"), Backend::Eager,
                    "t,i,v\n0,1,10\n10,1,20\n10,-2,\n20,-2,\n20,0,-10\n30,0,-10\n");
  EXPECT_THAT(observation_misses(study), are_zeros(4));
}

TEST(Jumps, AlgebraicVariableHasBothSides) {
  const Study study(
      "physics: {equations: {q: i}, algebraic: {v: v - q - 10 * i}, states: {q: 0, v: 0},\n"
      "  parameters: {i: {column: i}}, limits: {q: {max: 100}}}\n"
      "data: {file: data.csv, time: t, observe: [v]}",
      Backend::Eager, "t,i,v\n0,1,10\n10,1,20\n10,-2,-10\n20,-2,-30\n");
  EXPECT_THAT(observation_misses(study), are_zeros(4));
}

TEST(Jumps, CounterMayBeResetAtOne) {
  const Study study(stepped_cell("columns: {i: {column: total, counter: true}}"), Backend::Eager,
                    "t,total\n0,0\n1,2\n2,4\n2,0\n3,1\n4,2\n5,3\n");
  EXPECT_NEAR(study.solve().back(), 7, 1e-12);
}

TEST(Jumps, RowsOfCoarseStampsAreSpreadOut) {
  std::string csv = "t,i,v\n";
  for (int row = 0; row < 20; ++row) {
    const double time = row / 4.0;
    csv += fmt::format("{},{},{}\n", row / 4, time, time * time / 2 + 10 * time);
  }
  EXPECT_THAT(observation_misses(Study(stepped_cell("observe: [v]"), Backend::Eager, csv)),
              are_zeros(20));
}

TEST(Jumps, OtherCausesOfARepeatedTimeGetTheirOwnAdvice) {
  const auto is_about_nodes =
      AllOf(HasSubstr("data.csv:"), HasSubstr("data.node"), Not(HasSubstr("zone")));
  EXPECT_THAT(error_of(stepped_cell(), "t,i\n0,1\n0,5\n1,2\n1,6\n2,3\n2,7\n"), is_about_nodes);
  EXPECT_THAT(error_of(stepped_cell(), "t,i\n0,1\n1,2\n2,3\n0,5\n1,6\n2,7\n"), is_about_nodes);
  EXPECT_THAT(error_of(stepped_cell("", "linear", "time: {unit: hours}"),
                       "t,i\n2024-10-27 02:00,1\n2024-10-27 02:00,2\n2024-10-27 03:00,3\n"),
              AllOf(HasSubstr("data.csv:3"), HasSubstr("time.zone"), Not(HasSubstr("node"))));
  EXPECT_THAT(error_of("physics: {equations: {y: -y}, states: {y: 0}, events: [{column: dose, set: "
                       "{y: y + dose}}]}\n"
                       "data: {file: data.csv, time: t}",
                       "t,dose\n0,1\n1,2\n1,3\n2,1\n"),
              HasSubstr("'dose' has two different values at t = 1"));
}

TEST(CubicInputs, RepeatACubicOnEachSideOfAJump) {
  std::string csv = "t,i\n";
  for (const double t : {0.0, 0.7, 1.0, 1.9, 3.0}) csv += fmt::format("{},{}\n", t, t * t * t - t);
  for (const double t : {3.0, 3.4, 5.0}) csv += fmt::format("{},{}\n", t, -t * t);
  for (const auto backend : {Backend::Eager, Backend::Fused}) {
    const Study study(stepped_cell("", "cubic"), backend, csv);
    EXPECT_NEAR(study.solve().back(), (81.0 / 4 - 9.0 / 2) - (125.0 - 27) / 3, 1e-11);
  }
}

TEST(CubicInputs, RemoveTheBiasOfStraightLines) {
  const Folder folder;
  const auto metrics = train_file(source_file("tests/cases/files/sampled_input.yaml"),
                                  folder / "run", {"time.end=0.5", "time.forecast=0.6"});
  EXPECT_NEAR(metrics["parameters"]["g"], 182548, 182.5);
}

}  // namespace
}  // namespace odeon::test
