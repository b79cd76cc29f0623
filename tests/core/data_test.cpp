#include "tests/support.h"

namespace odeon::test {
namespace {

std::string home(const std::string& data = "", const std::string& initial = "{observed: first}") {
  return fmt::format(
      "physics: {{equations: {{e: p}}, states: {{e: {}}}, parameters: {{p: {{column: power, scale: "
      "0.001}}}}}}\ntime: {{unit: hours}}\n"
      "data: {{file: data.csv, time: time, observe: {{e: energy}}, {}}}",
      initial, data);
}

/// Times, observations, then the solution.
std::vector<double> read_home(const std::string& csv, const std::string& data = "") {
  const Study study(home(data), Backend::Fused, csv);
  auto all = study.problem.observations.timeline->times;
  std::ranges::copy(to_vector(study.problem.observations.values), std::back_inserter(all));
  std::ranges::copy(study.solve(), std::back_inserter(all));
  return all;
}

TEST(Csv, FileAsPeopleSaveItReadsLikeACleanOne) {
  const auto clean = read_home(
      "time,power,energy\n2024-02-28 23:00:00,1500.5,1.25\n2024-02-29 00:00:00,500,2\n2024-02-29 "
      "01:30:00,0,2.5\n");
  EXPECT_THAT(clean, Pointwise(DoubleNear(1e-12),
                               {23.0, 24.0, 25.5, 1.25, 2.0, 2.5, 1.25, 2.25025, 2.62525}));
  for (const auto* csv :
       {"\xEF\xBB\xBFTime,POWER,Energy\r\n2024-02-28T23:00,1500.5,1.25\r\n2024-02-29,500,2\r\n2024-"
        "02-29T01:30,0,2.5",
        "sep=;\nExport of \"home\", all values\n\ntime;power;energy\n28.02.2024 "
        "23:00;1.500,5;1,25\n\n29.02.2024 00:00;500;2\n;;\n29.02.2024 01:30;0;2,5\n",
        "time\tnote\tpower\tenergy\r\r\n2/28/2024 11:00 "
        "PM\t\"a\tb\nc\"\t\"1,500.5\"\t1.25\r\r\n2/29/2024 12:00 AM\t\t500\t2\r\r\n2/29/2024 1:30 "
        "AM\t\t0\t2.5\r\r\n",
        "time, power, energy,\r29/02/2024 01:30, 0, 2.5,\r28/02/2024 23:00, 1500.5, "
        "1.25,\r29/02/2024 00:00, 500, 2,\r29/02/2024 00:00, 500, 2,\r",
        "time,power,energy\n2024-02-28T23:00:00+01:00,1500.5,1.25\n2024-02-28T23:00:00Z,500,"
        "2\n2024-02-29 00:45:00+01:00,unavailable,NaN\n2024-02-29T02:30:00.000+0200,0,2.5\n"}) {
    EXPECT_THAT(read_home(csv), Pointwise(DoubleNear(1e-12), clean)) << csv;
  }
  EXPECT_THAT(
      read_home("time,power,energy\n1709161200,1500.5,1.25\n1709164800,500,2\n1709170200,0,2.5\n",
                "time_format: unix"),
      Pointwise(DoubleNear(1e-12), clean));
}

TEST(Csv, WhatCannotBeReadForCertainNamesLineAndCause) {
  const auto error = [](const std::string& rows) {
    return error_of(home(), "time,power,energy\n" + rows);
  };
  EXPECT_THAT(error("0,1,1\n1,2\n"), HasSubstr("data.csv:3: has 2 cell(s), but the header has 3"));
  EXPECT_THAT(error("0,1,1\n1,2,5,3\n"), HasSubstr("data.csv:3: has 4 cell(s)"));
  EXPECT_THAT(error("0,1,1\n1,2 kW,1\n"),
              HasSubstr("data.csv:3: '2 kW' in the column 'power' is not a number"));
  EXPECT_THAT(error("0,\"1,500\",1\n1,2,1\n"),
              HasSubstr("data.csv:2: the comma in '1,500' may mark decimals or thousands"));
  EXPECT_THAT(error("0,\"1,1\n1,2,1\n"), HasSubstr("data.csv:2: a quote is not closed"));
  EXPECT_THAT(error("01/02/2024,1,1\n02/02/2024,1,1\n"),
              HasSubstr("data.csv:2: '01/02/2024' may have the day or the month first"));
  EXPECT_THAT(error("2023-02-28,1,1\n2023-02-29,1,1\n"),
              HasSubstr("data.csv:3: '2023-02-29' is not a valid time"));
  EXPECT_THAT(error("01.02.24,1,1\n02.02.24,1,1\n"), HasSubstr("set time_format"));
  EXPECT_THAT(error("2023-10-29 02:00,1,1\n2023-10-29 02:00,2,1\n"),
              AllOf(HasSubstr("data.csv:3"), HasSubstr("clock change")));
  EXPECT_THAT(error("45363.5,1,1\n45363.6,1,1\n"), HasSubstr("time.unit does not convert"));
  EXPECT_THAT(error(""), HasSubstr("no rows"));
  EXPECT_THAT(error_of(home(), "time;power;energy\n0;950;1\n1;1.200;2\n"),
              HasSubstr("data.csv:3: the point in '1.200' may mark decimals or thousands"));
  EXPECT_THAT(error_of(home(), "time,pwoer,energy\n0,1,1\n"),
              HasSubstr("data.csv:1: no column is called 'power'; did you mean 'pwoer'?"));
  EXPECT_THAT(error_of(home(), "time,power,power,energy\n0,1,1,1\n"),
              HasSubstr("2 columns are called 'power'"));
  EXPECT_THAT(error_of(home(), std::string("t\0i\0", 4)), HasSubstr("UTF-8"));
}

TEST(Csv, WrittenNamesStayText) {
  EXPECT_EQ(csv_cell("garage"), "garage");
  EXPECT_EQ(csv_cell("-3"), "-3");
  EXPECT_EQ(csv_cell("a,\"b\""), "\"a,\"\"b\"\"\"");
  EXPECT_EQ(csv_cell("=1+1"), "\"'=1+1\"");
}

std::string hourly_rows(const std::vector<std::pair<int, int>>& runs) {
  std::string csv = "time,power,energy\n";
  for (const auto& [from, to] : runs) {
    for (int hour = from; hour <= to; ++hour) csv += fmt::format("{0},1000,{0}\n", hour);
  }
  return csv;
}

std::vector<double> spans_of(const Study& study) {
  std::vector<double> spans;
  for (const auto& episode : study.problem.outputs->episodes)
    spans.insert(spans.end(), {episode.start, episode.end});
  return spans;
}

TEST(Episodes, GapIsNeverBridgedSilently) {
  const auto csv = hourly_rows({{0, 10}, {30, 35}});
  const Study cut(home(), Backend::Fused, csv);
  EXPECT_THAT(spans_of(cut), ElementsAre(0, 10, 30, 35));
  EXPECT_THAT(cut.problem.notes, testing::Contains(HasSubstr("1 gap(s)")));
  EXPECT_THAT(cut.solve(), Pointwise(DoubleNear(1e-12), cut.problem.outputs->times));
  EXPECT_THAT(error_of(home("", "0"), csv), HasSubstr("a gap from t = 10 to t = 30"));
  EXPECT_THAT(spans_of(Study(home("episodes: {max_gap: 20}", "0"), Backend::Fused, csv)),
              ElementsAre(0, 35));
}

TEST(Episodes, AreCutEvenlyAndTakeTheirRolesFromAList) {
  const Folder folder;
  const auto list = folder.write("days.csv", "start,role\n10,Train\n20,test\n30,train\n50,train\n");
  const Study study(
      home(fmt::format("episodes: {{length: 10}}, split: {{file: '{}', time: start, column: role}}",
                       list.string())),
      Backend::Fused, hourly_rows({{3, 32}, {39, 61}}));
  EXPECT_THAT(spans_of(study), ElementsAre(10, 20, 20, 30, 50, 60));
  EXPECT_EQ(study.problem.observations.with(Role::Test).timeline->times.front(), 20);
  EXPECT_EQ(study.problem.observations.with(Role::Train).timeline->size(), 2);
  EXPECT_THAT(study.problem.notes,
              testing::IsSupersetOf({HasSubstr("3 episode(s) were left out for a gap"),
                                     HasSubstr("1 episode(s) were left out because")}));
}

}  // namespace
}  // namespace odeon::test
