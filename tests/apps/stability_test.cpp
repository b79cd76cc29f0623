#include "odeon/apps/stability/study.h"
#include "odeon/core/files.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

StabilityStudy study_of(const Config& config, Backend backend = Backend::Fused) {
  return {config.make_problem({}), config.stability, nullptr, {backend}};
}

StabilityStudy swing_study(std::vector<std::string> assignments, Backend backend = Backend::Fused) {
  assignments.emplace_back("stability.cells=[41, 3]");
  return study_of(Config::load(source_file("examples/swing_stability.yaml"), assignments), backend);
}

ClearingTime clearing_of(const StabilityStudy& study) {
  return study.answers[0].clearing.value_or(ClearingTime{});
}

TEST(Stability, ClearingTimesOfOneMachineMatchTheReferences) {
  for (const auto& [damping, limit, expected] : {std::tuple(0.0, 120, 0.261405),
                                                 {0, 180, 0.282746},
                                                 {0.05, 120, 0.313504},
                                                 {0.05, 180, 0.347986}}) {
    const auto study = swing_study({fmt::format("physics.parameters.damping={}", damping),
                                    fmt::format("stability.limit={}", limit)});
    EXPECT_NEAR(clearing_of(study).value, expected, 2e-6);
    EXPECT_NEAR(study.equal_area.value_or(0), limit == 120 ? 0.261405 : 0.282746, 1e-6);
  }
}

TEST(Stability, EagerGivesTheSameAnswers) {
  const std::vector<std::string> coarse{"solver.step=0.02", "time.end=0.8"};
  const auto eager = swing_study(coarse, Backend::Eager);
  EXPECT_NEAR(clearing_of(eager).value, clearing_of(swing_study(coarse)).value, 1e-9);
  EXPECT_EQ(eager.answers[0].map.verdicts, swing_study(coarse).answers[0].map.verdicts);
}

TEST(Stability, BoundaryOfTheMapFollowsEqualAreas) {
  const auto study = swing_study({"physics.parameters.damping=0"});
  for (size_t j = 0; const double angle : study.axis_values[1]) {
    const double limit = 2 * std::numbers::pi / 3;
    const double cleared_at = std::acos(0.8 / 2.1 * (limit - angle) + std::cos(limit));
    EXPECT_NEAR(study.answers[0].boundary[j++],
                std::sqrt(10 * (cleared_at - angle) / (60 * std::numbers::pi * 0.8)), 0.5 / 40 / 2);
  }
}

TEST(Stability, FirstUnstableDurationIsFoundWhereStabilityReturns) {
  // A push of length d leaves an amplitude of 2.4 |sin(10 d)|, which is past the limit only in
  // bands.
  const auto study =
      study_of(Config(Setting::parse("physics:\n  equations: {delta: omega, omega: 400 * (1.2 * (t "
                                     "< duration) - delta)}\n  states: {delta: 0, omega: 0}\n"
                                     "  parameters: {duration: {range: [0, 0.15]}}\ntime: {end: "
                                     "1}\nstability: {limit: 2.3 * 180 / pi}")));
  EXPECT_NEAR(clearing_of(study).value, std::asin(2.3 / 2.4) / 10, 1e-6);
  const auto banded = swing_study(
      {"physics.parameters.p_max={expr: 'where(t < 0.34 - abs(duration - 0.1), 0, 2.1)'}"});
  EXPECT_EQ(clearing_of(banded).peaks.verdicts.back(), Synchronism::Stable);
  EXPECT_NEAR(clearing_of(banded).value, 0.1 - (0.34 - 0.313504), 2e-6);
  EXPECT_FALSE(banded.equal_area);
}

TEST(Stability, StatusesTellTheOtherOutcomesApart) {
  EXPECT_EQ(clearing_of(swing_study({"physics.parameters.duration={range: [0, 0.2]}"})).status,
            "stable_throughout");
  EXPECT_EQ(clearing_of(swing_study({"physics.parameters.p_mech=2.2"})).status, "unstable_at_once");
  EXPECT_THAT(error_of([] { swing_study({"physics.parameters.duration=0.1"}); }),
              HasSubstr("needs the fault's length as a range"));
}

TEST(Stability, MachineAgainstAnInfiniteBusIsTheSameAsOneMachine) {
  const auto study = study_of(Config(Setting::parse(R"yaml(
physics:
  module: multi_machine
  states: {delta: [asin(0.8 / 2.1), 0]}
  parameters:
    inertia: [5, 0]
    damping: 0.05
    p_mech: [0.8, 0]
    duration: {range: [0, 0.5]}
    whole: [[-2.1, 2.1], [2.1, -2.1]]
    susceptance: {expr: "where(t < duration, 0, whole)"}
time: {end: 2})yaml")));
  EXPECT_NEAR(clearing_of(study).value, 0.347986, 2e-6);
}

TEST(Surrogate, AgreesWithTheSolverOnTheMapAndFollowsAnyFaultsWithinItsRanges) {
  const Folder folder;
  EXPECT_LT(train_file(source_file("examples/swing_surrogate.yaml"),
                       folder / "run")["rmse"]["unseen"]["delta"],
            5e-4);
  command::stability({.input = source_file("examples/swing_stability.yaml"), .out = folder / "map"},
                     folder / "run");
  const auto metrics = read_json(folder / "map/metrics.json");
  EXPECT_GE(metrics["agreement"], 0.999);
  EXPECT_NEAR(metrics["surrogate"]["critical_clearing_time"], 0.313504, 1e-3);
  EXPECT_EQ(CsvFile(folder / "map/stability_map.csv", {"verdict"}).rows(), 2 * 256 * 256);

  const auto predict = [&](const std::string& change) {
    command::predict({.input = folder / "run",
                      .out = folder / "faults",
                      .overwrite = true,
                      .assignments = {"physics.states.delta=0.39", "time.end=6",
                                      "physics.parameters.p_max={steps: [[0, 2.1], [0.1, 0], "
                                      "[0.23, 1.6], [1, 0.3], [1.15, 2.1]]}",
                                      change}});
  };
  predict("time.output=0.5");
  EXPECT_LT(read_json(folder / "faults/metrics.json")["rmse"]["solver"]["delta"], 2e-3);
  for (const auto* change :
       {"physics.parameters.p_max=2.5", "physics.states.omega=15", "physics.parameters.inertia=4",
        "physics.parameters.p_max={expr: 2 + 0.1 * sin(t)}"}) {
    EXPECT_THAT(
        error_of([&] { predict(change); }),
        HasSubstr("the surrogate refuses: it knows omega from -14 to 14, p_max from 0 to 2.2"))
        << change;
  }
}

TEST(Surrogate, SolvesTheBenchmarkOfMisyrisWithoutData) {
  const Folder folder;
  train_file(source_file("examples/misyris.yaml"), folder / "run");
  const SavedRun run(folder / "run", {"physics.nodes=100",
                                      "physics.parameters.power={expr: 0.08 + 0.1 * node / 99}"});
  const at::NoGradGuard no_gradients;
  const auto found = run.models[0]->predict(run.problem.outputs, {}).states.select(1, 0);
  const auto expected = Solver(run.problem.system, {}, {.rtol = 1e-10}, {}, run.problem.outputs)
                            .solve()
                            .states.select(1, 0);
  const auto error = ((found - expected).norm() / expected.norm()).item<double>();
  fmt::print("relative L2 error: {:.2g}\n", error);
  EXPECT_EQ(found.numel(), 100 * 201);
  EXPECT_LT(error, 1e-4);
}

}  // namespace
}  // namespace odeon::test
