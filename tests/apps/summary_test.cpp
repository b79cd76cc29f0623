#include "odeon/apps/console.h"
#include "odeon/apps/metrics.h"
#include "odeon/apps/report/report.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

/// A run whose trainings are written by hand.
class ToldFit : public testing::Test {
 protected:
  RunSummary summary(const std::vector<Trained>& trainings) {
    models_.assign(trainings.size(), study_.model);
    return {"title", study_.problem, models_, assessment_, trainings, study_.execution};
  }
  std::string terminal(const std::vector<Trained>& trainings) {
    std::string text;
    for (const auto& [label, row] : summary_rows(summary(trainings)))
      text += fmt::format("{}: {}\n", label, row);
    return text;
  }
  nlohmann::json metrics(const std::vector<Trained>& trainings) {
    return nlohmann::json::parse(metrics_json(summary(trainings)));
  }
  void add_a_network() {
    study_.model = Study(
                       "physics: {equations: {y: f}, states: {y: 1}, parameters: {f: {network: "
                       "{inputs: [y]}}}}\ntime: {end: 1}")
                       .model;
  }

  static Trained with_outliers() {
    Verdict verdict{.grade = Verdict::Grade::Structure,
                    .summary = "more than <b>noise is left",
                    .variables = {{"y", 0.25, 0.125, 0.99999, 0.75, true, true}},
                    .starts = 32,
                    .segments = 7,
                    .gain = LearnedGain{0.5, 0.25, LearnedGain::Action::SwitchedOff},
                    .warnings = {"take care", "take care"}};
    for (int i = 0; i < 7; ++i) verdict.outliers.push_back({"y", "0", 0.25 * i, 9, 1});
    return {.estimates = {{"k", "", 0.5, 40, true}},
            .populations = {{"k", 0.5, 0.02, 0.3}},
            .verdict = verdict};
  }

  Study study_{
      "physics: {equations: {y: k}, states: {y: 1}, parameters: {k: {fit: 1}}}\n"
      "solver: {step: 1}\ndata: {file: data.csv, time: t, observe: [y]}",
      Backend::Eager, "t,y\n0,1\n1,2\n2,3\n"};
  Models models_{study_.model};
  Assessment assessment_{models_, study_.problem, {}, study_.execution, false};
};

TEST_F(ToldFit, TerminalGivesTheVerdictInWords) {
  EXPECT_THAT(
      terminal({with_outliers()}),
      AllOf(HasSubstr("k: 0.5 +/- 40, which the data cannot identify\n"),
            HasSubstr("population of k: centre 0.5 +/- 0.02, spread 0.3\n"),
            HasSubstr("fit of y: residual 0.25, noise 0.125, 99.99 % explained; structure is left"),
            HasSubstr("y at t = 1 is 9, where the model has 1\n: 2 more in metrics.json\n"),
            HasSubstr("starts: 32 tried\nsegments: 7"), HasSubstr("learned terms: switched off")));
}

TEST_F(ToldFit, MetricsHoldTheWholeVerdict) {
  auto found = metrics({with_outliers()});
  EXPECT_EQ(found["verdict"]["outliers"].size(), 7);
  EXPECT_EQ(found["verdict"]["outliers"][1].dump(),
            R"({"node":"0","observed":9.0,"predicted":1.0,"t":0.25,"variable":"y"})");
  found["verdict"].erase("outliers");
  EXPECT_EQ(found["verdict"], nlohmann::json::parse(R"({
    "grade": "structure", "summary": "more than <b>noise is left", "starts": 32, "segments": 7,
    "variables": {"y": {"residual": 0.25, "noise": 0.125, "explained": 0.99999,
                        "correlation": 0.75, "structure": true, "proportional_noise": true}},
    "learned_terms": {"physics_error": 0.5, "model_error": 0.25, "action": "switched_off"}})"));
  EXPECT_EQ(found["populations"].dump(),
            R"({"k":{"centre":0.5,"spread":0.3,"standard_error":0.02}})");
  EXPECT_EQ(found["warnings"].dump(), R"(["take care"])");
  EXPECT_FALSE(found.contains("failures"));
}

TEST_F(ToldFit, ReportMarksOutliersAndKeepsTextAsText) {
  const auto page = make_report(summary({with_outliers()}), {});
  for (const auto* part : {"more than \\u003cb>noise", R"("style":"crosses","x":[0.0,0.25,)",
                           R"("title":"Outliers")", R"("warnings":["take care"])"})
    EXPECT_TRUE(page.contains(part)) << part;
}

TEST_F(ToldFit, InfiniteErrorAloneIsNotCalledUnidentifiable) {
  const Trained poor{.estimates = {{"k", "", 0.5, INFINITY}}};
  EXPECT_THAT(terminal({poor}), HasSubstr("k: 0.5\n"));
  EXPECT_FALSE(make_report(summary({poor}), {}).contains("cannot identify"));
}

TEST_F(ToldFit, EnsembleFailsWithItsWorstMember) {
  auto failed = with_outliers();
  failed.verdict = Verdict{Verdict::Grade::Failed, "it could not move"};
  const auto found = metrics({with_outliers(), failed, with_outliers()});
  EXPECT_EQ(found["verdict"]["grade"], "failed");
  EXPECT_EQ(found["failures"], "it could not move");
}

TEST_F(ToldFit, EnsembleErrorComesFromTheMembersOwnAndWithNetworksFromTheirSpread) {
  const auto error_with = [&](double first, double second) {
    return summary({{.estimates = {{"k", "", 1, first}}}, {.estimates = {{"k", "", 3, second}}}})
        .estimates()[0]
        .standard_error;
  };
  const double spread = std::numbers::sqrt2;
  EXPECT_DOUBLE_EQ(error_with(0.1, 0.7), std::sqrt(1.5) * 0.5);
  EXPECT_DOUBLE_EQ(error_with(0.1, INFINITY), std::sqrt(1.5) * 0.1);
  EXPECT_DOUBLE_EQ(error_with(NAN, NAN), spread);
  add_a_network();
  EXPECT_DOUBLE_EQ(error_with(0.1, 0.7), spread);
  EXPECT_DOUBLE_EQ(error_with(1, 7), std::sqrt(1.5) * 5);
}

TEST(Assessment, StartsWhereTrainingFoundTheStart) {
  const Study study(
      "physics: {equations: {y: 1}, states: {y: {observed: first}}}\nsolver: {step: 1}\n"
      "data: {file: data.csv, time: t, observe: [y]}",
      Backend::Eager, "t,y\n0,1.5\n1,2\n2,3\n");
  study.model->keep_fitted_starts(*study.problem.outputs, at::ones({1, 1}, at::kDouble));
  const Assessment assessment({study.model}, study.problem, {}, study.execution, false);
  EXPECT_THAT(to_vector(assessment.values), Pointwise(DoubleNear(1e-12), {1, 2, 3}));
  EXPECT_THAT(to_vector(assessment.misses), Pointwise(DoubleNear(1e-12), {-0.5, 0.0, 0.0}));
}

/// Four nodes of y' = -k y, of which every observation is off by a factor of 1.5, up or down.
Study decay_in_logarithm() {
  std::string csv = "n,t,y\n";
  for (int node = 0; node < 4; ++node) {
    for (int t = 0; t <= 8; ++t)
      csv += fmt::format("{},{},{}\n", node, t, std::exp(-t) * std::pow(1.5, 1 - 2 * (t % 2)));
  }
  return Study(
      "physics: {equations: {y: -k * y}, states: {y: 1}, parameters: {k: {fit: 1}}}\n"
      "solver: {step: 0.125}\n"
      "data: {file: data.csv, time: t, node: n, observe: {y: {transform: log}}}",
      Backend::Eager, csv);
}

TEST(Band, OfALoggedVariableIsAFactorUnlessAnEarlierVersionSavedIt) {
  const auto study = decay_in_logarithm();
  Assessment assessment({study.model}, study.problem, {}, study.execution, false);
  auto saved = ErrorBand::calibrate(study.problem.observations, assessment.misses).to_archive();
  assessment.use_band(ErrorBand::from_archive(saved), *study.model, study.problem.outputs);
  // The solver's own error is 2e-5 of the value.
  EXPECT_THAT(to_vector(assessment.high / assessment.values), testing::Each(DoubleNear(1.5, 1e-4)));
  EXPECT_THAT(to_vector(assessment.values / assessment.low), testing::Each(DoubleNear(1.5, 1e-4)));
  saved.tensors.erase("logged");
  assessment.use_band(ErrorBand::from_archive(saved), *study.model, study.problem.outputs);
  EXPECT_THAT(to_vector(assessment.values - assessment.low),
              testing::Each(DoubleNear(std::log(1.5), 1e-4)));
}

TEST(Band, OfAnEnsembleIsAFactorForALoggedVariable) {
  const auto study = decay_in_logarithm();
  const auto other = std::make_shared<Ude>(study.problem);
  other->fits()[0]->raw.data().fill_(0.1);
  const Assessment assessment({study.model, other}, study.problem, {}, study.execution, false);
  EXPECT_GT(assessment.low.min().item<double>(), 0);
  EXPECT_THAT(to_vector(assessment.low * assessment.high / assessment.values.square()),
              testing::Each(DoubleNear(1, 1e-12)));
}

}  // namespace
}  // namespace odeon::test
