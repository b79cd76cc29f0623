#include <random>

#include "odeon/core/files.h"
#include "odeon/models/export/export.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

/// Why a decay from `start` would not be fitted to these data.
std::string objection_to(const std::string& csv, const std::string& start = "10",
                         const std::string& more = "") {
  return Study("physics: {equations: {y: -k * y}, states: {y: " + start +
                   "}, parameters: {k: {fit: 1}}}\n"
                   "data: {file: data.csv, time: t, observe: [y]" +
                   more + "}",
               Backend::Eager, csv)
      .problem.objection;
}

TEST(LateFirstSample, PointsToTheStartOfTime) {
  const Folder folder;
  const auto file = source_file("tests/cases/fits/late_first_sample.yaml");
  EXPECT_THAT(error_of([&] { train_file(file, folder / "run"); }),
              AllOf(HasSubstr("late_first_sample.yaml:3"), HasSubstr("time.start: 0"),
                    HasSubstr("data.check: false")));
  EXPECT_NEAR(train_file(file, folder / "run", {"time.start=0"})["parameters"]["k"], 0.1, 1e-6);
}

TEST(LateFirstSample, IsNoObjectionWithoutAStatedStartToContradict) {
  const auto late = read_file(source_file("tests/cases/fits/late_first_sample.csv"));
  EXPECT_NE(objection_to(late), "");
  EXPECT_EQ(objection_to(late, "3.7"), "");
  EXPECT_EQ(objection_to(late, "{fit: 10}"), "");
  EXPECT_EQ(objection_to(late, "{observed: first}"), "");
  EXPECT_EQ(objection_to(late, "10", ", check: false"), "");
  EXPECT_EQ(objection_to("t,y\n0,4\n1,3\n2,2\n3,1\n"), "");
}

TEST(LateFirstSample, IsNotSuspectedOfNoiseOrAnOutlier) {
  std::mt19937 generator(1);
  std::normal_distribution<double> noise;
  for (int trial = 0; trial < 200; ++trial) {
    std::string csv = "t,y\n";
    for (int i = 0; i < 4 + trial % 40; ++i) {
      const double outlier = i == 0 && trial % 5 == 0 ? 30 : 0;
      csv += fmt::format("{},{}\n", 10 + i,
                         10 * std::exp(-0.1 * i) * (1 + 0.2 * noise(generator)) + outlier);
    }
    EXPECT_EQ(objection_to(csv), "") << csv;
  }
}

TEST(StiffLearnedRate, StartsFromThePhysicsAndReachesTheNoise) {
  const Folder folder;
  train_file(source_file("tests/cases/fits/stiff_learned_rate.yaml"), folder / "run");
  const auto rmse = read_json(folder / "run/metrics.json")["rmse"]["train"];
  // The noise is 1 % of each value.
  EXPECT_LT(rmse["a"], 0.01);
  EXPECT_LT(rmse["b"], 3e-7);
  EXPECT_LT(rmse["c"], 0.01);
}

class StartOutsideLimits : public OnEachBackend {};
INSTANTIATE_TEST_SUITE_P(, StartOutsideLimits, testing::Values(Backend::Fused, Backend::Eager),
                         backend_name);

constexpr auto kOverfullTank = R"yaml(
physics:
  equations: {h: -1}
  states: {h: {expr: 10 * full}}
  parameters: {full: {fit: 3}}
  limits: {h: {max: full}}
time: {end: 1, output: [0]}
)yaml";

TEST_P(StartOutsideLimits, ShowsOnTheLimitInTheFirstResult) {
  for (const std::string solver : {"", "solver: {step: 0.5}", "solver: {method: euler, step: 1}"}) {
    const Study study(kOverfullTank + solver, GetParam());
    EXPECT_THAT(study.solve(), ElementsAre(3));
    EXPECT_THAT(study.gradient(), ElementsAre(1));
  }
}

TEST(StartOutsideLimitsInExport, AgreesWithTheLibrary) {
  const Study study(kOverfullTank);
  EXPECT_LT(export_torchscript({study.model}, study.problem, study.folder / "model.pt", {}), 1e-12);
}

TEST(FittedStartOutsideLimits, IsDrawnBackInside) {
  Study study(
      "physics: {equations: {h: -1}, states: {h: {fit: 9}}, limits: {h: {max: 3}}}\n"
      "data: {file: data.csv, time: t, observe: [h]}",
      Backend::Fused, "t,h\n0,2.5\n1,1.5\n2,0.5\n");
  study.train();
  EXPECT_NEAR(study.solve()[0], 2.5, 1e-6);
}

}  // namespace
}  // namespace odeon::test
