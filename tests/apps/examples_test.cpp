#include "tests/support.h"

namespace odeon::test {
namespace {

class Example : public testing::Test {
 protected:
  nlohmann::json train(const std::string& name, const std::vector<std::string>& assignments = {}) {
    return train_file(source_file("examples/" + name + ".yaml"), folder_ / "run", assignments);
  }

  nlohmann::json explained_terms() {
    command::explain({.input = folder_ / "run"}, 3, {});
    return read_json(folder_ / "run/explain.json")["terms"];
  }

  Folder folder_;
};

TEST_F(Example, BatteryPaperLearnsToVanish) {
  const auto metrics = train("battery_paper");
  const auto losses = CsvFile(folder_ / "run/history.csv", {"loss"}).numbers("loss");
  EXPECT_EQ(metrics["iterations"], 300);
  EXPECT_LT(metrics["loss"], 1e-3 * losses.front());
  EXPECT_LT(metrics["train_rmse"], 0.2);
}

TEST_F(Example, BatteryLossesAreLearnedAndForecastForNineSeedsOfTen) {
  int good = 0;
  for (int seed = 0; seed < 10; ++seed) {
    const auto metrics = train("battery_losses", {fmt::format("train.seed={}", seed)});
    EXPECT_LE(metrics["train_rmse"], 1e-3);
    good += metrics["test_rmse"] < 0.05 ? 1 : 0;
  }
  EXPECT_GE(good, 9);
}

TEST_F(Example, BatteryLossesAreExplainedWithAndWithoutNoise) {
  for (const auto& [noise, tolerance] : {std::pair(0.0, 0.02), std::pair(0.05, 0.1)}) {
    train("battery_losses", {fmt::format("data.simulate.noise={}", noise)});
    const auto coefficients = explained_terms()["loss"]["coefficients"];
    ASSERT_EQ(coefficients.size(), 2) << coefficients;
    EXPECT_NEAR(coefficients.at("power^2"), 0.05, 0.05 * tolerance);
    EXPECT_NEAR(coefficients.at("energy"), 0.006, 0.006 * tolerance);
  }
}

TEST_F(Example, LotkaVolterraRecoversItsInteractionsFromNoisyData) {
  EXPECT_LT(train("lotka_volterra")["test_rmse"], 0.1);
  const auto terms = explained_terms();
  for (const auto& [name, value] : {std::pair("eaten", 0.9), std::pair("born", 0.8)}) {
    ASSERT_EQ(terms[name]["coefficients"].size(), 1) << terms;
    EXPECT_NEAR(terms[name]["coefficients"].at("prey * predators"), value, 0.02 * value);
  }
}

TEST_F(Example, TwoMachinesTrainAsOneWideNetwork) {
  const auto errors = train("two_machines_single")["rmse"]["solver"];
  EXPECT_LT(errors["delta1"], 0.5 * std::numbers::pi / 180);
  EXPECT_LT(errors["omega2"], 0.01);
}

TEST_F(Example, SwingClassicMeetsItsErrors) {
  const auto errors = train("swing_classic")["rmse"]["solver"];
  EXPECT_LT(errors["delta"], 0.5 * std::numbers::pi / 180);
  EXPECT_LT(errors["omega"], 0.01);
}

}  // namespace
}  // namespace odeon::test
