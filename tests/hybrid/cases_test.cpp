#include "odeon/core/files.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

/// The files of tests/cases/switches, through the commands. Each begins with its right value.
class SwitchCase : public OnEachBackend {
 protected:
  command::Options options_for(const std::string& name) const {
    return {.input = source_file("tests/cases/switches/" + name + ".yaml"),
            .out = folder_ / "run",
            .overwrite = true,
            .threads = 1,
            .backend = GetParam()};
  }

  /// A column of one of the run's tables, without its empty cells.
  Numbers column(const std::string& name, const std::string& table = "prediction.csv") const {
    auto values = CsvFile(folder_ / ("run/" + table), {name}).numbers(name, DecimalMark::Auto);
    std::erase_if(values, [](double value) { return std::isnan(value); });
    return values;
  }

  /// The last value of a column.
  double simulated(const std::string& name, const std::string& state) const {
    command::simulate(options_for(name));
    return column(state).back();
  }

  nlohmann::json metrics() const { return read_json(folder_ / "run/metrics.json"); }

  nlohmann::json fitted(const std::string& name) const {
    command::train(options_for(name), {});
    return metrics()["parameters"];
  }

  Folder folder_;
};
INSTANTIATE_TEST_SUITE_P(, SwitchCase, testing::Values(Backend::Fused, Backend::Eager),
                         backend_name);

/// Cases that take a minute each when run eagerly.
class LongSwitchCase : public SwitchCase {};
INSTANTIATE_TEST_SUITE_P(, LongSwitchCase, testing::Values(Backend::Fused), backend_name);

TEST_P(SwitchCase, BallWhoseBouncesPileUpFailsByName) {
  EXPECT_THAT(error_of([&] { simulated("ball_comes_to_rest", "height"); }),
              AllOf(HasSubstr("t = 2.55863"), HasSubstr("falls: height")));
  EXPECT_THAT(column("height"), testing::Each(testing::Ge(0)));
}

TEST_P(SwitchCase, CoarseStepFailsOnTheOneNodeThatItSpoils) {
  EXPECT_THAT(error_of([&] { simulated("coarse_step", "y"); }),
              AllOf(testing::StartsWith("node 37 failed at t = 0.1:"), Not(HasSubstr("\n"))));
  EXPECT_EQ(column("y").size(), 99 * 21 + 1);
}

TEST_P(SwitchCase, CutoffEndsTheEpisode) {
  EXPECT_EQ(simulated("cutoff", "t"), 3275);
  EXPECT_EQ(read_file(folder_ / "run/events.csv"), "node,episode,t,event\n0,0,3286.8,0\n");
}

TEST_P(SwitchCase, EventsFireWhereverTheOutputsAre) {
  simulated("event_at_rest", "y");
  EXPECT_NEAR(column("y")[0], std::exp(-5), 1e-9);
  EXPECT_NEAR(simulated("event_between_outputs", "g"), 100 * (std::exp(-0.5) + std::exp(-0.163)),
              1e-6);
  EXPECT_NEAR(simulated("event_on_output_time", "a"), 100 * (std::exp(-4.8) + std::exp(-2.4)),
              1e-7);
  EXPECT_EQ(column("n")[12], 0);
  EXPECT_EQ(column("n")[13], 1);
}

TEST_P(LongSwitchCase, NoEventIsSteppedOver) {
  EXPECT_EQ(simulated("periodic_doses", "n"), 301);
  EXPECT_EQ(simulated("short_dip", "n"), 1);
  EXPECT_THAT(column("t", "events.csv"), ElementsAre(DoubleNear(502, 1e-8)));
}

TEST_P(SwitchCase, EventsAtOneTimeAllFire) {
  EXPECT_NEAR(simulated("two_balls", "h1"), 0.71095, 1e-6);
  EXPECT_NEAR(column("h2").back(), 0.71095, 1e-6);
  EXPECT_EQ(simulated("two_counters", "a"), 1);
  EXPECT_EQ(column("b").back(), 1);
  EXPECT_NEAR(simulated("vector_event", "h[0]"), 0.71095, 1e-6);
  EXPECT_NEAR(column("h[1]").back(), 1.39695, 1e-6);
  EXPECT_THAT(read_file(folder_ / "run/events.csv"), testing::EndsWith(",0[1]\n"));
}

TEST_P(SwitchCase, PulsesAreFound) {
  EXPECT_NEAR(simulated("pulse_from_zero", "y"), std::sqrt(std::numbers::pi), 1e-7);
  EXPECT_LT(metrics()["solver"]["steps"], 400);
  simulated("smooth_pulse", "T");
  EXPECT_NEAR(std::ranges::max(column("T")), 68.26, 0.005);
}

TEST_P(SwitchCase, StatesSlideStickAndFollowALimit) {
  EXPECT_NEAR(simulated("moving_limit", "y"), 0.7, 1e-12);
  EXPECT_NEAR(simulated("sticking_friction", "x"), 0.025, 1e-7);
  EXPECT_NEAR(simulated("thermostat", "T"), 20, 1e-10);
  EXPECT_LT(metrics()["solver"]["steps"], 200);
}

TEST(SwitchCaseFit, DosesOnSampleTimesAreFitted) {
  const Folder folder;
  const auto found =
      train_file(source_file("tests/cases/switches/doses_fit.yaml"), folder / "run")["parameters"];
  EXPECT_NEAR(found["ka"], 1.2, 1e-6);
  EXPECT_NEAR(found["cl"], 3, 1e-6);
  EXPECT_NEAR(found["v"], 30, 1e-5);
}

TEST_P(LongSwitchCase, ThresholdsAreFitted) {
  EXPECT_NEAR(fitted("input_threshold_fit")["c"], 0.6, 1e-8);
  const auto found = fitted("state_threshold_fit");
  for (const auto& [name, truth] : {std::pair("a", 3.0), std::pair("b", 1.0), std::pair("c", 1.0)})
    EXPECT_NEAR(found[name], truth, 3 * metrics()["standard_errors"][name].get<double>()) << name;
}

}  // namespace
}  // namespace odeon::test
