#include "tests/support.h"

namespace odeon::test {
namespace {

std::vector<double> charges(const std::string& parameters, const std::string& solver = "{}") {
  return Study(fmt::format("physics: {{module: home_battery, parameters: {{{}}}}}\n"
                           "time: {{end: 12, output: [1, 6, 7, 12]}}\nsolver: {}",
                           parameters, solver))
      .solve();
}

TEST(HomeBattery, KeepsItsLimitsWhateverTheStep) {
  // 2 kW after the limit and standby: 18 points an hour up, and 25 down.
  for (const auto* solver : {"{}", "{step: 0.01}", "{method: heun, step: 0.7}", "{step: 6}"}) {
    EXPECT_THAT(
        charges("solar: {steps: [[0, 5], [6, 0]]}, load: 1.9, max_charge: 2.1, standby: 0.1, "
                "charge_efficiency: 0.9, discharge_efficiency: 0.8, soc_min: 10, soc_max: 95",
                solver),
        Pointwise(DoubleNear(1e-6), {68, 95, 70, 10}))
        << solver;
  }
}

TEST(HomeBattery, ChargeThatStartsBelowItsFloorStaysThere) {
  EXPECT_THAT(charges("soc_min: 60, load: 1"), testing::Each(DoubleNear(50, 1e-9)));
}

TEST(HomeBattery, SelfDischargeFadeAndTemperatureFollowTheirClosedForms) {
  EXPECT_NEAR(charges("self_discharge: 0.1").back(), 50 * std::exp(-1.2), 1e-6);
  EXPECT_NEAR(
      charges("power: 0.1, fade: 876.6, temperature: 5, temperature_coefficient: 0.01").back(),
      50 + 10 * std::exp(0.2) * std::expm1(1.2), 1e-5);
}

class SampleHome : public testing::Test {
 protected:
  nlohmann::json train(const std::string& recipe,
                       const std::vector<std::string>& assignments = {}) {
    return train_file(source_file("examples/home_" + recipe + ".yaml"), folder_ / "run",
                      assignments);
  }
  Folder folder_;
};

TEST_F(SampleHome, CapacityAndLossesAreThoseItWasMadeWith) {
  const auto fitted = train(
      "capacity", {"physics.parameters.soc_min=0", "physics.parameters.drift=0"})["parameters"];
  EXPECT_NEAR(fitted["capacity"]["0"], 9.6, 0.1);
  EXPECT_NEAR(fitted["efficiency"]["0"], 0.95, 0.01);
  EXPECT_NEAR(fitted["standby"]["0"], 0.02, 0.005);
}

TEST_F(SampleHome, WrongUnitOrSignIsRefused) {
  EXPECT_THAT(
      error_of([&] { train("capacity", {"data.columns.charging.scale=-1"}); }),
      AllOf(HasSubstr("home.csv"), HasSubstr("implausible"), HasSubstr("scale: 0.001 for W")));
  EXPECT_THAT(error_of([&] { train("capacity", {"data.columns.charging.scale=0.001"}); }),
              HasSubstr("reverse a sign"));
  EXPECT_THAT(error_of([&] { train("forecast", {"data.columns.load.scale=-0.001"}); }),
              HasSubstr("'load' is mostly negative"));
}

TEST_F(SampleHome, ForecastBeatsItsBaselinesAndTakesTomorrowFromAFile) {
  const auto held = train("forecast")["held_out"]["soc"];
  EXPECT_LT(held["model"], 0.5 * held["persistence"].get<double>());
  EXPECT_LT(held["model"], 0.5 * held["physics_only"].get<double>());
  EXPECT_GT(held["coverage"], 0.8);
  const command::Options options{.input = folder_ / "run", .out = folder_ / "tomorrow"};
  const std::vector files{source_file("examples/home_tomorrow.csv")};
  EXPECT_THAT(error_of([&] { command::predict(options, files); }), HasSubstr("physics.states.soc"));
  auto from_now = options;
  from_now.assignments = {"physics.states.soc=60"};
  command::predict(from_now, files);
  const CsvFile table(folder_ / "tomorrow/prediction.csv",
                      {"timestamp", "soc", "soc_low", "soc_high"});
  EXPECT_EQ(table.cells("timestamp").back(), "2024-06-06 00:00:00");
  EXPECT_NEAR(table.numbers("soc")[0], 60, 1e-9);
  const auto column = [&](const char* name) { return to_tensor(table.numbers(name)); };
  EXPECT_TRUE(((column("soc_low") <= column("soc")) & (column("soc") <= column("soc_high")) &
               (column("soc_high") <= 100))
                  .all()
                  .item<bool>());
}

}  // namespace
}  // namespace odeon::test
