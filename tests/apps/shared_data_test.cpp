#include "tests/support.h"

namespace odeon::test {
namespace {

using SharedData = WithSharedData;

TEST_F(SharedData, BenchmarkFilesTrainAsWritten) {
  EXPECT_LT(train_file(shared("bench/ude_gradient.yaml"), folder_ / "run")["train_rmse"], 0.1);
  EXPECT_EQ(train_file(shared("bench/ude_planted.yaml"), folder_ / "run")["stop_reason"],
            "target_rmse");
  EXPECT_LT(train_file(shared("bench/pinn_swing.yaml"), folder_ / "run")["rmse"]["solver"]["delta"],
            1e-5 * std::numbers::pi / 180);
}

/// The score of the data's README: measurements interpolated to 00:05, ..., 24:00 of each test day.
double sunsynk_test_rmse(const fs::path& home, const fs::path& run) {
  const auto times_in = [](const CsvFile& file, const std::string& column) {
    std::vector<double> hours;
    for (const auto& stamp : parse_stamps(file.cells(column), "", {}))
      hours.push_back(Clock{.unit = TimeUnit::Hours}.time(stamp));
    return hours;
  };
  const CsvFile measured(home / "sunsynk_5min.csv", {"time", "state_of_charge"});
  const CsvFile forecast(run / "prediction.csv", {"timestamp", "soc"});
  const CsvFile days(home / "days.csv", {"day", "split_weeks"});
  const Series truth{times_in(measured, "time"), measured.numbers("state_of_charge")};
  const auto times = times_in(forecast, "timestamp");
  const auto soc = forecast.numbers("soc");
  std::vector<double> misses;
  for (size_t day = 0; const double midnight : times_in(days, "day")) {
    if (days.cells("split_weeks")[day++] != "test") continue;
    const auto first = std::ranges::upper_bound(times, midnight) - times.begin();
    for (auto i = first; i < first + 288; ++i)
      misses.push_back(soc[i] -
                       truth.interpolate(midnight + static_cast<double>(i - first + 1) / 12));
  }
  EXPECT_EQ(misses.size(), 133 * 288);
  return column_rms(to_tensor(misses))[0];
}

TEST_F(SharedData, SunsynkBatteryBeatsPersistence) {
  EXPECT_EQ(train_file(source_file("tests/measured/sunsynk.yaml"), folder_ / "run")["backend"],
            "fused");
  const double rmse = sunsynk_test_rmse(shared("data/battery/sunsynk_home"), folder_ / "run");
  fmt::print("task A, split_weeks: {:.2f}\n", rmse);
  EXPECT_LT(rmse, 11.54);
}

TEST_F(SharedData, CascadedTanksAreSimulatedFromTheirInputAlone) {
  const auto config = source_file("tests/measured/tanks.yaml");
  train_file(config, folder_ / "run");
  // The first 50 samples of the test record set the initial state, and the other 974 are scored.
  command::train({.input = config,
                  .out = folder_ / "test",
                  .assignments = {"physics.parameters.pump.column=uVal", "data.observe.level=yVal",
                                  "time={end: 196, forecast: 4092}"}},
                 {.from = folder_ / "run", .freeze = {"networks", "parameters"}});
  EXPECT_LT(read_json(folder_ / "test/metrics.json")["test_rmse"], 0.30);
}

TEST_F(SharedData, LynxAndHareParametersMatchTheReferenceFit) {
  const auto fitted =
      train_file(source_file("tests/measured/lynx_hare.yaml"), folder_ / "run")["parameters"];
  const std::map<std::string, double> reference{{"a", 0.540},  {"b", 0.0272},   {"c", 0.796},
                                                {"d", 0.0237}, {"hare", 34.60}, {"lynx", 5.84}};
  for (const auto& [name, value] : reference)
    EXPECT_NEAR(fitted[name], value, 0.02 * value) << name;
}

}  // namespace
}  // namespace odeon::test
