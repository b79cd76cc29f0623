#include "tests/support.h"

namespace odeon::test {
namespace {

/// Integrates the column `p`, so that the state shows what was read.
std::string meter(const std::string& data, const std::string& time = "") {
  return fmt::format(
      "physics: {{equations: {{e: p}}, states: {{e: 0}}, parameters: {{p: {{column: p}}}}}}\n"
      "time: {{unit: hours, {}}}\ndata: {{file: data.csv, time: time, {}}}",
      time, data);
}

Series column_of(const Study& study, size_t node = 0) {
  return study.problem.outputs->nodes->at(node).columns.at("p");
}

TEST(ClockChanges, CountTheHoursThatReallyPass) {
  const std::string spring =
      "time,p\n2024-03-31 00:00,1\n2024-03-31 01:00,1\n2024-03-31 03:00,1\n2024-03-31 04:00,1\n";
  const std::string autumn =
      "time,p\n2024-10-27 01:00,1\n2024-10-27 02:00,2\n2024-10-27 02:00,3\n2024-10-27 03:00,4\n";
  EXPECT_THAT(column_of(Study(meter("", "zone: Europe/Berlin"), Backend::Eager, spring)).times,
              ElementsAre(0, 1, 2, 3));
  const auto repeated = column_of(Study(meter("", "zone: Europe/Berlin"), Backend::Eager, autumn));
  EXPECT_THAT(repeated.times, ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(repeated.values, ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(error_of(meter(""), autumn), HasSubstr("time.zone"));
  EXPECT_THAT(error_of(meter("", "zone: Europe/Berlin"),
                       "time,p\n2024-03-31 02:30,1\n2024-03-31 04:00,1\n"),
              HasSubstr("data.csv:2"));
  EXPECT_THAT(error_of(meter("", "zone: Europe/Berlim"), spring), HasSubstr("Europe/Berlim"));
}

TEST(ClockChanges, LeaveDaysAndTheTimeOfDayOnTheLocalClock) {
  std::string csv = "time,p\n";
  for (int hour = 0; hour <= 71; ++hour)
    csv += fmt::format("{},1\n", 1711753200 + 3600 * hour);  // From 30 March 2024 in Berlin.
  const Study study(
      "physics: {equations: {e: p}, states: {e: {expr: p}}, parameters: {p: {column: p}},\n"
      "  outputs: {hour: time_of_day, day: weekday, free: weekend}}\n"
      "time: {unit: hours, zone: Europe/Berlin, output: [12, 35, 59]}\n"
      "data: {file: data.csv, time: time, time_format: unix, episodes: {length: 24}}",
      Backend::Eager, csv);
  std::vector<double> ends;
  for (const auto& episode : study.problem.outputs->episodes) ends.push_back(episode.end);
  EXPECT_THAT(ends, ElementsAre(24, 47, 71));
  EXPECT_THAT(to_vector(evaluate_columns(*study.model, study.problem.outputs,
                                         study.solution().states, {"hour", "day", "free"})),
              Pointwise(DoubleNear(1e-9), {12, 5, 1, 12, 6, 1, 12, 0, 0}));
}

TEST(Counters, SurviveWobblesResetsAndASingleZero) {
  const Study study(
      meter("columns: {p: {column: total, counter: true}}"), Backend::Eager,
      "time,total\n0,100\n1,102\n2,101.9\n3,104\n4,0\n5,108\n6,1\n7,3\n8,5\n9,7\n10,9\n");
  EXPECT_NEAR(study.solve().back(), 8 + 9, 1e-9);
  EXPECT_THAT(study.problem.notes,
              testing::IsSupersetOf({HasSubstr("1 reset"), HasSubstr("1 reading(s) dropped out"),
                                     HasSubstr("1 reading(s) wobbled")}));
}

TEST(Layouts, LongWideAndOneFilePerSensorAgree) {
  const Folder folder;
  folder.write("a.csv", "time,value\n0,1\n1,2\n");
  folder.write("b.csv", "time,value\n0,10\n1,30\n");
  folder.write("may.csv", "time,a,b\n0,1,10\n");
  folder.write("june.csv", "time,b,a\n0,10,1\n1,30,2\n");
  const auto values = [&](const std::string& data, const std::string& csv,
                          const std::string& files = "") {
    auto yaml = meter(data + "columns: {p: {expr: b - a, scale: -2}}");
    if (!files.empty()) yaml.replace(yaml.find("data.csv"), 8, files);
    return column_of(Study(yaml, Backend::Eager, csv)).values;
  };
  const auto both = [&](const char* first, const char* second) {
    return fmt::format("['{}', '{}']", (folder / first).string(), (folder / second).string());
  };
  const std::vector<double> expected{-18, -56};
  EXPECT_EQ(values("", "time,a,b\n0,1,10\n1,2,30\n"), expected);
  EXPECT_EQ(values("sensor: what, value: value, ",
                   "time,what,value\n1,b,30\n0,a,1\n0,other,7\n0,b,10\n1,a,2\n"),
            expected);
  EXPECT_EQ(values("value: value, ", "", both("a.csv", "b.csv")), expected);
  EXPECT_EQ(values("", "", both("june.csv", "may.csv")), expected);
}

TEST(Layouts, NodesComeFromRowsOrFromColumnNames) {
  const Study rows(meter("node: home"), Backend::Eager,
                   "time,home,p\n0,x,1\n0,y,3\n1,y,4\n1,x,2\n");
  const Study names(meter("nodes: [x, y], columns: {p: 'p_{node}'}"), Backend::Eager,
                    "time,p_y,p_x\n0,3,1\n1,4,2\n");
  EXPECT_THAT(column_of(rows, 1).values, ElementsAre(3, 4));
  EXPECT_EQ(rows.solve(), names.solve());
}

TEST(Layouts, UnchangedValuesThatWereLeftOutComeBack) {
  const Study study(meter("columns: {p: {repeat: 1}}, episodes: {max_gap: 12}"), Backend::Eager,
                    "time,p\n0,1\n1,2\n11,0\n12,5\n");
  EXPECT_NEAR(study.solve().back(), 1 + 10 * 2, 1e-9);
}

}  // namespace
}  // namespace odeon::test
