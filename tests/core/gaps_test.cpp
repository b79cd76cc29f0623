#include "tests/support.h"

namespace odeon::test {
namespace {

using testing::Contains;

/// The charge `q` that the current `i` of data.csv has brought.
std::string charge_counter(const std::string& interpolate = "linear", const std::string& data = "",
                           const std::string& start = "0") {
  return fmt::format(
      "physics: {{equations: {{q: i}}, states: {{q: {}}}, parameters: {{i: {{column: i, "
      "interpolate: {}}}}}}}\ndata: {{file: data.csv, time: t, {}}}",
      start, interpolate, data);
}

/// `count` rows from the time `from` on.
std::string even_rows(double from, double spacing, int count, double value) {
  std::string rows;
  for (int k = 0; k < count; ++k) rows += fmt::format("{},{}\n", from + k * spacing, value);
  return rows;
}

double final_charge(const std::string& rows, const std::string& interpolate = "linear") {
  const Study study(charge_counter(interpolate), Backend::Eager, "t,i\n" + rows);
  EXPECT_EQ(study.problem.outputs->size(), 1);
  EXPECT_THAT(study.problem.notes, Not(Contains(HasSubstr("outside"))));
  return study.solve().back();
}

TEST(Gaps, SlowerRowsAreNone) {
  const Folder folder;
  command::simulate(
      {.input = source_file("tests/cases/files/mixed_rates.yaml"), .out = folder / "run"});
  const CsvFile prediction(folder / "run/prediction.csv", {"t", "q"});
  EXPECT_EQ(prediction.numbers("t", DecimalMark::Auto).back(), 3610);
  EXPECT_NEAR(prediction.numbers("q", DecimalMark::Auto).back(), 3610.0 / 3600, 1e-9);
}

TEST(Gaps, CyclerThatLogsFastAfterEachStepLosesNothing) {
  // The second step is so short that it has only one slow row.
  const auto rows = even_rows(0, 0.125, 20, 2) + even_rows(60, 60, 5, 2) +
                    even_rows(300, 0.125, 20, -1) + even_rows(360, 60, 1, -1) +
                    even_rows(360, 0.125, 20, 0) + even_rows(420, 60, 4, 0);
  EXPECT_NEAR(final_charge(rows), 2 * 300 - 60, 1e-9);
}

TEST(Gaps, RestsAndLoggingOnChangeAreBridged) {
  EXPECT_NEAR(
      final_charge(even_rows(0, 1, 10, 2) + even_rows(10, 1, 2, 0) + even_rows(5000, 1, 10, 0)), 19,
      1e-9);
  EXPECT_NEAR(final_charge("0,1\n1,2\n4,1\n5,3\n9,2\n10,0.5\n1010,1\n1011,2\n1014,0\n", "hold"),
              1 + 6 + 1 + 12 + 2 + 500 + 1 + 6, 1e-9);
}

TEST(Gaps, PauseAmongFastRowsIsOneThoughMostRowsAreSlower) {
  const auto rows = even_rows(0, 1, 15, 1) + even_rows(100, 1, 15, 3) + even_rows(120, 60, 50, 3);
  EXPECT_THAT(error_of(charge_counter(), "t,i\n" + rows),
              HasSubstr("a gap from t = 14 to t = 100"));
}

TEST(Gaps, StateThatIsNotObservedIsNeverReset) {
  const Folder folder;
  const auto config = source_file("tests/cases/files/gap_resets_state.yaml");
  EXPECT_THAT(error_of([&] { train_file(config, folder / "stopped"); }),
              AllOf(HasSubstr("gap_resets_state.csv"), HasSubstr("a gap from"), HasSubstr("'soc'"),
                    Not(HasSubstr("'T'")), HasSubstr("max_gap"), HasSubstr("per_episode")));
  // The voltages have six decimals.
  EXPECT_NEAR(
      train_file(config, folder / "carried", {"data.episodes.max_gap=200"})["parameters"]["Q"], 3,
      1e-4);
  EXPECT_NEAR(train_file(config, folder / "fitted",
                         {"physics.states.soc={fit: 1, per_episode: true}"})["parameters"]["Q"],
              3, 1e-4);
}

TEST(Gaps, CutThatWasAskedForMayLieInOne) {
  const auto csv = "t,i\n" + even_rows(0, 1, 11, 1) + even_rows(50, 1, 11, 1);
  const Study study(charge_counter("linear", "episodes: {at: [30]}"), Backend::Eager, csv);
  EXPECT_EQ(study.problem.outputs->size(), 2);
  EXPECT_THAT(study.problem.notes, Contains(HasSubstr("from the initial value of 'q'")));
  EXPECT_THAT(error_of(charge_counter("linear", "episodes: {at: [5]}"), csv),
              HasSubstr("a gap from"));
}

TEST(Gaps, RowsOutsideEveryEpisodeAreCounted) {
  const Study study(charge_counter("linear", "episodes: {length: 10}"), Backend::Eager,
                    "t,i\n" + even_rows(7, 1, 18, 1));
  EXPECT_THAT(study.problem.notes, Contains(HasSubstr("7 row(s) lie outside every episode")));
}

TEST(Gaps, RunOfAnEarlierReleaseKeepsItsEpisodes) {
  const Folder folder;
  folder.write("data.csv", "t,i\n" + even_rows(0, 1, 20, 1) + even_rows(30, 10, 5, 1));
  Config config(Setting::load(folder.write("model.yaml", charge_counter())));
  EXPECT_EQ(config.make_problem({}).outputs->episodes[0].end, 70);
  config.problem.keeps_old_episodes = true;
  EXPECT_EQ(config.make_problem({}).outputs->episodes[0].end, 19);
}

}  // namespace
}  // namespace odeon::test
