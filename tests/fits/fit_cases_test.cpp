#include <set>

#include "odeon/core/files.h"
#include "tests/fits/fit_support.h"

namespace odeon::test {
namespace {

class FitCase : public testing::Test {
 protected:
  nlohmann::json train(const std::string& name, const std::vector<std::string>& assignments = {}) {
    return train_file(source_file("tests/cases/fits/" + name + ".yaml"), folder_ / "run",
                      assignments);
  }

  static void expect_within_three_errors(const nlohmann::json& metrics,
                                         const std::map<std::string, double>& truth,
                                         double largest_relative_error) {
    for (const auto& [name, value] : truth) {
      const double error = metrics["standard_errors"][name];
      EXPECT_NEAR(metrics["parameters"][name], value, 3 * error) << name;
      EXPECT_LT(error, largest_relative_error * value) << name;
    }
    EXPECT_EQ(metrics["verdict"]["grade"], "good");
  }

  const std::map<std::string, double> lorenz_{{"C1", 10}, {"C2", 28}, {"C3", 8.0 / 3}};
  Folder folder_;
};

TEST_F(FitCase, HopelessShootingFailsAndLeavesItsFiles) {
  EXPECT_THROW(train("hopeless"), NumericalError);
  const auto verdict = read_json(folder_ / "run/metrics.json")["verdict"];
  EXPECT_EQ(verdict["grade"], "failed");
  EXPECT_THAT(verdict["summary"].get<std::string>(), HasSubstr("no better than a constant"));
}

TEST_F(FitCase, LocalMinimumIsLeftWithAndWithoutBounds) {
  const std::map<std::string, double> truth{{"a", 1.5}, {"c", 3}, {"d", 1}};
  expect_within_three_errors(train("local_minimum"), truth, 0.01);
  expect_within_three_errors(
      train("local_minimum", {"physics.parameters.a.min=", "physics.parameters.c.min=",
                              "physics.parameters.d.min="}),
      truth, 0.01);
}

TEST_F(FitCase, LorenzIsFoundFromTheTruthAndFromOnes) {
  expect_within_three_errors(train("worse_than_its_start"), lorenz_, 0.003);
  expect_within_three_errors(
      train("worse_than_its_start", {"physics.parameters.C1.fit=1", "physics.parameters.C2.fit=1",
                                     "physics.parameters.C3.fit=1"}),
      lorenz_, 0.003);
}

TEST_F(FitCase, NoisyFirstSamplesAreFittedAndPredictedFrom) {
  const auto metrics = train("noisy_first_sample");
  expect_within_three_errors(metrics, lorenz_, 0.01);
  EXPECT_NEAR(metrics["train_rmse"], 0.5, 0.03);
  command::predict({.input = folder_ / "run", .out = folder_ / "again"}, {});
  EXPECT_EQ(read_file(folder_ / "again/prediction.csv"), read_file(folder_ / "run/prediction.csv"));
}

TEST_F(FitCase, TenThousandNodesConvergeWithErrors) {
  const auto metrics = train("many_nodes");
  EXPECT_EQ(metrics["stop_reason"], "converged");
  expect_within_three_errors(metrics, {{"b", 0.2}}, 0.002);
  double squares = 0;
  double covered = 0;
  for (int node = 0; node < 10'000; ++node) {
    const auto name = std::to_string(node);
    const double miss = metrics["parameters"]["k"][name].get<double>() - (0.5 + node / 1e4);
    squares += miss * miss;
    covered += std::abs(miss) < 1.96 * metrics["standard_errors"]["k"][name].get<double>() ? 1 : 0;
  }
  EXPECT_LT(std::sqrt(squares / 1e4), 0.008);
  EXPECT_NEAR(covered / 1e4, 0.95, 0.01);
}

TEST_F(FitCase, OutliersAreNamedAndDoNotSteerTheFormulas) {
  const auto outliers = train("outliers")["verdict"]["outliers"];
  std::set<double> times;
  for (const auto& outlier : outliers) times.insert(outlier["t"].get<double>());
  EXPECT_EQ(times.size(), 3) << outliers;
  command::explain({.input = folder_ / "run"}, 3, {});
  const auto terms = read_json(folder_ / "run/explain.json")["terms"];
  for (const auto& [name, value] : {std::pair("a", -0.9), std::pair("b", 0.8)}) {
    ASSERT_EQ(terms[name]["coefficients"].size(), 1) << terms;
    EXPECT_NEAR(terms[name]["coefficients"].at("x * y"), value, 0.02);
  }
}

TEST_F(FitCase, PoolingKeepsSparseSubjectsPlausible) {
  const auto metrics = train("population");
  EXPECT_NEAR(metrics["populations"]["cl"]["centre"], 3, 0.15 * 3);
  EXPECT_NEAR(metrics["populations"]["v"]["centre"], 30, 0.15 * 30);
  EXPECT_NEAR(metrics["populations"]["cl"]["spread"], 0.3, 0.1);
  for (const double ka : metrics["parameters"]["ka"]) EXPECT_TRUE(ka > 0.4 && ka < 4) << ka;
}

}  // namespace
}  // namespace odeon::test
