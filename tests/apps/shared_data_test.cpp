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
