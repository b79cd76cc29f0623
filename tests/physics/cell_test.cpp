#include "tests/support.h"

namespace odeon::test {
namespace {

/// 2 Ah, whose voltage at rest is 3 + soc.
std::string cell_with(const std::string& parameters, double end) {
  return fmt::format(R"(
physics:
  module: cell
  states: {{soc: 0.9}}
  parameters: {{capacity: 2, ocv: {{expr: 3 + soc}}, {}}}
time: {{end: {}, output: [{}]}}
solver: {{rtol: 1e-9, atol: 1e-11}})",
                     parameters, end, end);
}

TEST(BatteryCell, PairsHysteresisAndArrheniusFollowTheirClosedForms) {
  const Study study(cell_with(
      "current: -3, r0: 0.02, r1: 0.01, tau1: 7, r2: 0.03, tau2: 90, r3: 0.05, tau3: 400, "
      "hysteresis: 0.015, hysteresis_rate: 30, temperature: 5, activation_energy: 3e4",
      100));
  const double factor = std::exp(3e4 / 8.314462618 * (1 / 278.15 - 1 / 298.15));
  const auto pair = [&](double r, double tau) { return 3 * factor * r * std::expm1(-100 / tau); };
  const double used = 3.0 * 100 / 3600 / 2;
  const Numbers states{0.9 - used, pair(0.01, 7), pair(0.03, 90), pair(0.05, 400),
                       std::expm1(-30 * used)};
  EXPECT_LT(difference(to_tensor(study.solve()), to_tensor(states)), 1e-8);
  const auto voltage = evaluate_columns(*study.model, study.problem.outputs,
                                        to_tensor(states, {1, -1}), {"voltage"});
  EXPECT_NEAR(
      voltage.item<double>(),
      3 + states[0] - 3 * factor * 0.02 + states[1] + states[2] + states[3] + 0.015 * states[4],
      1e-12);
}

TEST(BatteryCell, WarmsFromAmbientByItsLossesAndStoresAShareOfTheCharge) {
  const auto states = Study(cell_with("current: 1.5, r0: 0.04, heat_capacity: 45, cooling: 0.2, "
                                      "ambient: 10, coulombic_efficiency: 0.9",
                                      300))
                          .solve();
  EXPECT_NEAR(states[0], 0.9 + 0.9 * 1.5 * 300 / 7200, 1e-9);
  EXPECT_NEAR(states[1], 10 - 1.5 * 1.5 * 0.04 / 0.2 * std::expm1(-0.2 * 300 / 45), 1e-7);
}

/// The time and the name of the event that ends the episode.
std::pair<double, std::string> cell_stop(const std::string& parameters) {
  const Folder folder;
  command::simulate(
      {.input = folder.write("cell.yaml", cell_with(parameters, 9000)), .out = folder / "run"});
  const CsvFile events(folder / "run/events.csv", {"t", "event"});
  EXPECT_EQ(events.rows(), 1);
  return {events.numbers("t").at(0), std::string(events.cells("event").at(0))};
}

TEST(BatteryCell, CutOffsActOnlyAgainstTheCurrentAndAlsoAtTheStart) {
  const auto stop = [](const std::string& own) { return cell_stop("r0: 0.05, " + own); };
  const auto at_time = [](double time, const char* name) {
    return testing::Pair(testing::DoubleNear(time, 1e-5), name);
  };
  EXPECT_THAT(stop("current: -2, min_voltage: 3.3, max_voltage: 3.7"),
              at_time(1800, "min_voltage"));
  EXPECT_THAT(stop("current: 1, min_voltage: 3.98, max_voltage: 4"), at_time(360, "max_voltage"));
  EXPECT_THAT(stop("current: -20, min_voltage: 3.3, max_voltage: 4"), at_time(0, "min_voltage"));
}

// With I = 2 P / (E + sqrt(E^2 + c)) and c = 4 r0 P, the time is the integral of 7200 dE / I.
TEST(BatteryCell, ConstantPowerLastsUntilTheCellCannotGiveIt) {
  const double c = -4 * 0.1 * 30;
  const auto integral = [&](double e) {
    const double root = std::sqrt(std::max(e * e + c, 0.0));
    return 7200 / (2 * 30.0) * (e * e + e * root + c * std::log(e + root)) / 2;
  };
  const auto [time, name] = cell_stop("power: -30, r0: 0.1");
  EXPECT_NEAR(time, integral(3.9) - integral(std::sqrt(-c)), 1e-3);
  EXPECT_EQ(name, "power_limit");
}

TEST(BatteryCell, MistakesAreNamed) {
  EXPECT_THAT(error_of(cell_with("current: 1, power: 1", 1)), HasSubstr("not both"));
  EXPECT_THAT(error_of(cell_with("current: 1, r1: 0.1", 1)), HasSubstr("'tau1' has no value"));
  EXPECT_THAT(error_of(cell_with("current: 1, r2: 0.1", 1)),
              HasSubstr("nothing uses the parameter 'r2'"));
  EXPECT_THAT(error_of("physics: {module: cell}\ntime: {unit: hours}"),
              HasSubstr("must be seconds"));
}

TEST(BatteryCell, WrongSignsAndUnitsAreRefused) {
  const auto error = [](const std::string& assignment) {
    return error_of(
        [&] { Config::load(source_file("examples/cell.yaml"), {assignment}).make_problem({}); });
  };
  EXPECT_EQ(error("physics.parameters.current.scale=1"), "no error");
  EXPECT_THAT(error("physics.parameters.current.scale=-1"), HasSubstr("opposite sign"));
  EXPECT_THAT(error("physics.parameters.current.scale=1000"), HasSubstr("mA"));
  EXPECT_THAT(error("physics.parameters.temperature=298"), HasSubstr("kelvins"));
  EXPECT_THAT(error("data.observe.voltage={column: Voltage (V), scale: 1000}"),
              HasSubstr("convert its unit"));
}

/// One ampere is drawn from 2 Ah, and `data` has further keys of its block.
std::string logged_cell(const std::string& data) {
  return "physics: {module: cell, parameters: {capacity: 2, ocv: 3.7, current: {column: i}}}\n"
         "data: {file: data.csv, " +
         data + "}";
}

TEST(BatteryCell, TimesInAnotherUnitAreConvertedOrRefused) {
  for (const auto& [time, rows] : std::vector<std::pair<std::string, std::string>>{
           {"Time (min)", "Time (min),i\n"}, {"t", "t,i\nmin,A\n"}, {"t_min", "t_min,i\n"}}) {
    const auto csv = rows + "0,-1\n30,-1\n";
    EXPECT_THAT(error_of(logged_cell("time: " + time), csv),
                AllOf(HasSubstr("data.csv"), HasSubstr("data.time_unit: minutes")));
    EXPECT_NEAR(
        Study(logged_cell("time_unit: minutes, time: " + time), Backend::Eager, csv).solve().back(),
        0.75, 1e-12);
  }
  for (const auto* csv : {"t,i\ns,A\n40000,-1\n41800,-1\n", "t,i\n0:00:00,-1\n0:30:00,-1\n",
                          "t,i\n2026-01-01 10:00,-1\n2026-01-01 10:30,-1\n"})
    EXPECT_NEAR(Study(logged_cell("time: t"), Backend::Eager, csv).solve().back(), 0.75, 1e-12)
        << csv;
}

TEST(BatteryCell, FitFailsIfACutOffStopsItBeforeTheMeasurementsEnd) {
  const Folder folder;
  const auto config = source_file("examples/cell.yaml");
  EXPECT_THAT(error_of([&] {
                train_file(config, folder / "run",
                           {"physics.parameters.min_voltage=3.75", "train.starts=1"});
              }),
              AllOf(HasSubstr("'min_voltage' stops node cell_"), HasSubstr("measurements follow")));
}

TEST(BatteryCell, BeyondItsPowerItShowsTheMostThatItCanGive) {
  const Study study(cell_with("power: -500, r0: 0.1", 1));
  const auto terminals = evaluate_columns(*study.model, study.problem.outputs,
                                          to_tensor(Numbers{0.9}, {1, 1}), {"voltage", "current"});
  EXPECT_THAT(to_vector(terminals), Pointwise(DoubleNear(1e-12), {3.9 / 2, -3.9 / 0.2}));
}

TEST(BatteryCell, ExampleRecoversItsCircuitAndThenTheChargeOfAStretch) {
  const Folder folder;
  const auto config = source_file("examples/cell.yaml");
  const auto fitted = train_file(config, folder / "cell")["parameters"];
  EXPECT_NEAR(fitted["capacity"], 2.85, 0.005);
  EXPECT_NEAR(fitted["table:r0[0.5]"], 0.028, 3e-4);
  EXPECT_NEAR(fitted["tau1"], 45, 1);
  command::train({.input = config,
                  .out = folder / "stretch",
                  .assignments = {"data.file=" + source_file("examples/cell_stretch.csv").string(),
                                  "data.split=", "physics.states.soc={fit: 0.5, min: 0, max: 1}"}},
                 {.from = folder / "cell", .freeze = {"parameters"}});
  const auto later = read_json(folder / "stretch/metrics.json")["parameters"];
  EXPECT_NEAR(later["soc"], 0.62, 0.002);
  EXPECT_EQ(later["table:r0[0.5]"], fitted["table:r0[0.5]"]);
}

class PanasonicCell : public WithSharedData {};

// SciPy's tables score 19.4, 15.7 and 86 mV, which only the first matches. The limits are the
// figures reached, with 2 % of room.
TEST_F(PanasonicCell, RecipePredictsCyclesThatItHasNotSeen) {
  train_file(source_file("tests/measured/panasonic.yaml"), folder_ / "run");
  command::predict({.input = folder_ / "run", .out = folder_ / "test"},
                   {shared("data/battery/panasonic_cell/test.csv")});
  const auto scores = read_json(folder_ / "test/metrics.json")["held_out_by_node"];
  EXPECT_LT(scores["25C_us06"]["voltage"]["model"], 0.0198);
  EXPECT_LT(scores["25C_hwfet"]["voltage"]["model"], 0.0165);
  EXPECT_LT(scores["0C_us06"]["voltage"]["model"], 0.0908);
}

}  // namespace
}  // namespace odeon::test
