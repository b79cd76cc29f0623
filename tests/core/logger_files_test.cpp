#include "odeon/core/data/records.h"
#include "odeon/core/files.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

using testing::Contains;

fs::path logger_case(const std::string& name) { return source_file("tests/cases/files/" + name); }

/// Reads a configuration's files, with the column `x` as an input.
Records logged_records(const Folder& folder, const std::string& data,
                       const std::string& time = "unit: seconds") {
  const auto setting = Setting::load(
      folder.write("model.yaml", fmt::format("time: {{{}}}\ndata: {{{}}}", time, data)));
  TimeOptions time_options;
  DataOptions data_options;
  read_options(setting["time"], time_options);
  read_options(setting["data"], {}, data_options);
  validate(time_options, data_options);
  return read_records(data_options, time_options, {"x"}, {});
}

Records logged(const std::string& text, const std::string& data = "time: t",
               const std::string& time = "unit: seconds") {
  const Folder folder;
  folder.write("log.csv", text);
  return logged_records(folder, "file: log.csv, " + data, time);
}

std::vector<double> logged_times(const Records& records) {
  return records.nodes.at(0).columns.at("x").times;
}

std::string refusal_of_log(const std::string& text, const std::string& data = "time: t",
                           const std::string& time = "unit: seconds") {
  return error_of([&] { logged(text, data, time); });
}

std::vector<double> simulated_charge(const Folder& folder, const std::string& name,
                                     const std::vector<std::string>& assignments = {}) {
  command::simulate({.input = logger_case(name),
                     .out = folder / "run",
                     .overwrite = true,
                     .assignments = assignments,
                     .threads = 1,
                     .backend = Backend::Eager});
  return CsvFile(folder / "run/prediction.csv", {"q"}).numbers("q");
}

TEST(LoggerCases, DateAndHourInTwoColumns) {
  EXPECT_NEAR(simulated_charge({}, "date_and_hour.yaml").back(), 2, 1e-9);
}

TEST(LoggerCases, ElapsedTimeWithOrWithoutAFormat) {
  EXPECT_NEAR(simulated_charge({}, "elapsed_time.yaml").back(), 36, 1e-9);
  EXPECT_NEAR(simulated_charge({}, "elapsed_time.yaml", {"data.time_format="}).back(), 36, 1e-9);
}

TEST(LoggerCases, OneFilePerTest) {
  const Folder folder;
  EXPECT_THAT(simulated_charge(folder, "one_file_per_test.yaml"),
              Pointwise(DoubleNear(1e-9), {0.0, 0.5, 1.0, 0.0, 1.0, 2.0}));
  const CsvFile table(folder / "run/prediction.csv", {"node"});
  EXPECT_EQ(table.cells("node").front(), "one_file_per_test_a");
  EXPECT_EQ(table.cells("node").back(), "one_file_per_test_b");
}

TEST(LoggerCases, AssignedFormatIsUsedAndSaved) {
  const Folder folder;
  const std::string assignment = "data.time_format=%d/%m/%Y %H:%M";
  EXPECT_NEAR(simulated_charge(folder, "set_percent.yaml", {assignment}).back(), 48, 1e-9);
  EXPECT_EQ(Config::load(folder / "run/config.yaml").problem.data.time_format, "%d/%m/%Y %H:%M");
}

TEST(LoggerCases, EveryRoomFileGivesTheSameGain) {
  const std::map<std::string, std::vector<std::string>> files{
      {"room_am_pm.csv", {"data.time_format=%m/%d/%Y %I:%M:%S %p"}},
      {"room_blanks.dat", {}},
      {"room_date_and_time.csv", {"data.time=[date, time]"}},
      {"room_units_row.csv", {}},
      {"room_utf16.txt", {"data.encoding=UTF-16"}},
      {"room_windows_1252.csv", {"data.encoding=windows-1252", "data.observe.T=temp (°C)"}}};
  const Folder folder;
  const auto gain = [&](const std::vector<std::string>& assignments) {
    train_file(logger_case("room.yaml"), folder / "run", assignments);
    const SavedRun run(folder / "run", {}, {});
    return run.models[0]->fitted(*run.problem.outputs).item<double>();
  };
  // The closed-form solution is linear in g, and least squares on it gives these six digits.
  EXPECT_NEAR(gain({}), 0.977326, 1e-6);
  for (auto [name, assignments] : files) {
    assignments.push_back("data.file=" + logger_case(name).string());
    EXPECT_NEAR(gain(assignments), 0.977326, 1e-6) << name;
  }
}

TEST(LoggerFiles, BlanksCommentsAndUnitsReadLikeACleanFile) {
  for (const auto* text : {
           "t x\n0 5\n60 7\n",
           "   t \t   x\n   0 \t   5\n  60      7  # warm\n",
           "t\t\tx\n0\t\t5\n60\t7\n",
           "# t x\n0 5\n60 7\n",
           "#t,x\n0,5\n60,7\n",
           "#\tt\tx\n0\t5\n60\t7\n",
           "# t,x\n0 5\n60 7\n",
           "# t and x are logged\n# t, x\nt,x\n0,5\n# pause, \"long\n# a,b\n#30,9\n60,7\n",
           "# t x\n1 0 5\n2 60 7\n",
           "t  step name  x\n0  at rest  5\n60  fast charge  7\n",
           "t step x\n0 \"at rest\" 5\n60 charge 7\n",
           "t x\n2024-01-01 12:00 AM 5\n2024-01-01 12:01 AM 7\n",
           "# t x\n2024-01-01 00:00 5\n2024-01-01 00:01 7\n",
           "t,x\n2024-01-01 12:00\u202FAM,5\u00A0\n2024-01-01 12:01\u202Fam,7\n",
           "t,x\n-,-\n0,5\n60,7\n",
           "t,x\ns,mA\n0,5\n60,7\n",
           "t;x;y\n[s];1/min;-\n0;5;1\n60;7;1\n",
           "t x\nhh:mm:ss m/s²\n0:00:00 5\n0:01:00 7\n",
       }) {
    const auto series = logged(text).nodes[0].columns.at("x");
    EXPECT_THAT(series.times, ElementsAre(0, 60)) << text;
    EXPECT_THAT(series.values, ElementsAre(5, 7)) << text;
  }
}

TEST(LoggerFiles, WhatIsLeftOutIsNoted) {
  EXPECT_THAT(logged("t,x\ns,V\n0,5\n#1,6\n2,7\n").notes,
              AllOf(Contains(HasSubstr("log.csv: line 2 was left out as a row of units")),
                    Contains(HasSubstr("1 line(s) behind #"))));
}

TEST(LoggerFiles, DamagedRowIsNeitherUnitsNorAComment) {
  for (const auto* row : {"0,V", "s,5", "ERR,ERR", "1,V", "#N/A,5", "#VALUE!,5", "0:0x,A"})
    EXPECT_THAT(refusal_of_log(fmt::format("t,x\n{}\n1,6\n2,7\n", row)), HasSubstr("log.csv:2: "))
        << row;
  EXPECT_THAT(refusal_of_log("t,x\n0,5\ns,V\n2,7\n"), HasSubstr("log.csv:3: "));
  EXPECT_THAT(refusal_of_log("t y x\n0 1 5\n1 6\n2 1 7\n"),
              AllOf(HasSubstr("log.csv:3: "), HasSubstr("write NaN for a missing value")));
  EXPECT_THAT(refusal_of_log("t,x\nabout 0,5\n1,6\n2,7\n"),
              HasSubstr("'about 0' in the column 't' is not a number"));
  EXPECT_THAT(logged_times(logged("x,y\n-,-\n\u22125,1\n", "spacing: 2")), ElementsAre(2));
  const auto numbered = logged("cell,t,x\n#1,0,5\n#2,0,6\nspare,0,7\n", "time: t, node: cell");
  EXPECT_EQ(numbered.nodes.size(), 3);
}

TEST(LoggerFiles, ElapsedTimesCountInTheModelsUnit) {
  const std::string text =
      "t,x\n0:00:00.25,1\n23:59:59,1\n1.02:03:04,1\n1d 02:03:05.5,1\n\"1 day, 3:00:00\",1\n"
      "100:30:00,1\n";
  for (const auto* data : {"time: t", "time: t, time_format: '%H:%M:%S'"}) {
    EXPECT_THAT(logged_times(logged(text, data)),
                ElementsAre(0.25, 86399, 93784, 93785.5, 97200, 361800));
  }
  EXPECT_EQ(logged_times(logged(text, "time: t", "unit: hours")).back(), 100.5);
  EXPECT_THAT(logged_times(logged("t,x\n00:30,1\n90:00,1\n", "time: t, time_format: '%M:%S'")),
              ElementsAre(30, 5400));
  EXPECT_THAT(logged_times(logged("t,x\n12:30:00 AM,1\n12:30:00 PM,1\n1:00:00 PM,1\n", "time: t",
                                  "unit: hours")),
              ElementsAre(0.5, 12.5, 13));
  EXPECT_THAT(refusal_of_log(text, "time: t", ""), HasSubstr("time.unit must say"));
  EXPECT_THAT(refusal_of_log("t,x\n10:00,1\n"), HasSubstr("or minutes and seconds"));
  EXPECT_THAT(refusal_of_log("t,x\n0:00:00,1\n0:61:00,1\n"), HasSubstr("log.csv:3: '0:61:00'"));
}

TEST(LoggerFiles, TimesWithoutADateAreNeverSorted) {
  EXPECT_THAT(refusal_of_log("t,x\n22:00:00,1\n23:00:00,2\n00:00:00,3\n01:00:00,4\n"),
              AllOf(HasSubstr("log.csv:4: the time goes back"), HasSubstr("midnight")));
  const Folder folder;
  folder.write("monday.csv", "t,x\n08:00:00,1\n10:00:00,1\n");
  folder.write("tuesday.csv", "t,x\n09:00:00,2\n11:00:00,2\n");
  EXPECT_THAT(error_of([&] { logged_records(folder, "file: '*.csv', time: t"); }),
              HasSubstr("tuesday.csv:2: its times overlap"));
}

TEST(LoggerFiles, DateAndTimeAreJoinedByABlank) {
  const std::string text = "d,h,x\n01/02/2024,23,1\n02/02/2024,0,1\n";
  EXPECT_THAT(logged_times(logged(text, "time: [d, h], time_format: '%d/%m/%Y %H'", "unit: hours")),
              ElementsAre(23, 24));
  EXPECT_THAT(refusal_of_log(text, "time: [d, h], time_format: '%H'"),
              HasSubstr("the date and the time"));
  EXPECT_THAT(refusal_of_log(text, "time: [d, h, x]"), HasSubstr("one column, or two"));
  const std::string blank = "d,h,x\n2024-01-01,10:00,1\n2024-01-02,,1\n";
  EXPECT_THAT(refusal_of_log(blank, "time: [d, h]"),
              HasSubstr("log.csv:3: the time in the column 'h' is missing"));
  EXPECT_THAT(refusal_of_log(blank, "time: [h, d]"), HasSubstr("as in [d, h]"));
}

TEST(LoggerFiles, FormatCannotLoseTheHalfOfTheDay) {
  const auto with_hour = [](const std::string& hour) {
    return refusal_of_log("t,x\n2024-01-01 01:00 PM,1\n",
                          fmt::format("time: t, time_format: '%F {}'", hour));
  };
  EXPECT_THAT(with_hour("%H:%M %p"), AllOf(HasSubstr("model.yaml:2"), HasSubstr("write %I")));
  EXPECT_THAT(with_hour("%I:%M"), HasSubstr("add %p"));
  EXPECT_THAT(with_hour("%H:%M"), HasSubstr("%p for AM or PM"));
}

TEST(LoggerFiles, FilesAsNodesAreSortedAndNeverMerge) {
  const Folder folder;
  fs::create_directory(folder / "old");
  for (const auto* name : {"a.csv", "b.csv", "old/a.csv"}) folder.write(name, "t,x\n0,1\n1,2\n");
  folder.write("c.csv", "t,y\n0,1\n1,2\n");
  const auto names = [&](const std::string& data) {
    std::vector<std::string> all;
    for (const auto& node : logged_records(folder, "node: {file}, " + data).nodes)
      all.push_back(node.name);
    return all;
  };
  EXPECT_THAT(names("time: t, file: [b.csv, a.csv]"), ElementsAre("a", "b"));
  EXPECT_THAT(names("spacing: 1, file: [b.csv, a.csv], nodes: [b]"), ElementsAre("b"));
  EXPECT_THAT(error_of([&] { names("time: t, file: [a.csv, old/a.csv]"); }),
              HasSubstr("would both be the node 'a'"));
  EXPECT_THAT(error_of([&] { names("time: t, file: [a.csv, c.csv]"); }),
              HasSubstr("c.csv:1: no column is called 'x'"));
}

TEST(LoggerFiles, EncodingIsNamedAndNeverGuessed) {
  const auto wide = read_file(logger_case("room_utf16.txt"));
  EXPECT_THAT(refusal_of_log(wide), HasSubstr("data.encoding: UTF-16"));
  EXPECT_THAT(refusal_of_log(wide, "time: t, encoding: latin1"),
              HasSubstr("data.encoding: UTF-16"));
  EXPECT_THAT(refusal_of_log("t,x,note\n0,1,\n1,2,20\xB0\n"),
              AllOf(HasSubstr("log.csv:3: is not UTF-8"), HasSubstr("data.encoding")));
  EXPECT_THAT(refusal_of_log("t,x\n0,1\n", "time: t, encoding: UTF-16"),
              HasSubstr("is not UTF-16"));
  EXPECT_THAT(refusal_of_log("t,x\n0,1\n", "time: t, encoding: ansi"),
              HasSubstr("data.encoding cannot be 'ansi'"));
}

TEST(LoggerFiles, EncodingHoldsForSplitsAndVectors) {
  const Folder folder;
  const auto write_wide = [&](const std::string& name, std::string_view text) {
    std::string bytes = "\xFF\xFE";
    for (const char letter : text) bytes += {letter, '\0'};
    return folder.write(name, bytes);
  };
  const auto log =
      write_wide("log.csv", "# t x u[0] u[1] u[2]\n0:00:00 1 1 2 3\n2:00:00 1 1 2 3\n");
  EXPECT_EQ(count_element_columns(log, "u", "UTF-16"), 3);
  const auto records =
      logged_records(folder, "file: log.csv, time: t, encoding: UTF-16", "unit: hours");
  const auto roles =
      read_split({write_wide("roles.csv", "start,role\n1:30:00,test\n"), "start", "role"}, records);
  EXPECT_THAT(roles, ElementsAre(testing::Pair(1.5, Role::Test)));
}

}  // namespace
}  // namespace odeon::test
