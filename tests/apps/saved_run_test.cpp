#include <torch/csrc/jit/serialization/import.h>

#include "odeon/core/files.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

/// y' = k u with k = 2, trained on `data.csv`.
class TrainedOnAFile : public testing::Test {
 protected:
  static constexpr std::string_view kRows = "t,u,y\n0,1,0\n1,1,2\n2,1,4\n3,1,6\n";

  void SetUp() override {
    write_data(kRows);
    folder_.write("model.yaml", R"(
physics:
  equations: {y: k * u}
  states: {y: 0}
  parameters: {k: {fit: 1}, u: {column: u}}
solver: {step: 0.5}
data: {file: data.csv, time: t, observe: [y]})");
    train_file(folder_ / "model.yaml", folder_ / "run");
  }

  void write_data(std::string_view text) const { write_file(folder_ / "data.csv", text); }
  void add_a_row() const { write_data(std::string(kRows) + "4,1,8\n"); }
  void change_an_input() const { write_data("t,u,y\n0,1,0\n1,3,2\n2,1,4\n3,1,6\n"); }

  std::string predict_error(const std::vector<std::string>& assignments = {},
                            const std::vector<fs::path>& data = {}) const {
    return error_of(
        [&] { command::predict({folder_ / "run", folder_ / "again", true, assignments}, data); });
  }
  std::string resume_error(const std::vector<std::string>& assignments = {}) const {
    return error_of([&] {
      command::train({folder_ / "model.yaml", folder_ / "run", false, assignments},
                     {.resume = true});
    });
  }
  std::string prediction_warnings() const {
    return read_json(folder_ / "again/metrics.json")["warnings"].dump();
  }

  Folder folder_;
};

TEST_F(TrainedOnAFile, ChangedDataAreRefusedByName) {
  change_an_input();
  const auto named = HasSubstr("data.csv: the data have changed");
  EXPECT_THAT(resume_error(), AllOf(named, HasSubstr("--from")));
  EXPECT_THAT(predict_error(), AllOf(named, HasSubstr("--data FILE")));
  EXPECT_THAT(predict_error({"time.end=2"}), named);
  EXPECT_THAT(error_of([&] { command::explain({.input = folder_ / "run"}, 1, {}); }),
              AllOf(named, HasSubstr("--set data.file=")));
}

TEST_F(TrainedOnAFile, ChangedDataAreUsedWhenTheyAreNamed) {
  change_an_input();
  EXPECT_EQ(predict_error({}, {folder_ / "data.csv"}), "no error");
  EXPECT_EQ(predict_error({"data.file=" + (folder_ / "data.csv").string()}), "no error");
  EXPECT_EQ(prediction_warnings(), "[]");
}

TEST_F(TrainedOnAFile, SameNumbersInAnotherFormAreTheSameData) {
  write_data("note;y;t;u\r\na;0.0;0;1.00\r\nb;2e0;1;1\r\nc;4;2;1\r\nd;6;3;1\r\n");
  EXPECT_EQ(resume_error(), "no error");
  EXPECT_EQ(predict_error({"time.end=2"}), "no error");
  EXPECT_EQ(prediction_warnings(), "[]");
}

TEST_F(TrainedOnAFile, GrownDataArePredictedWithAWarningButNotResumed) {
  add_a_row();
  EXPECT_THAT(resume_error(), HasSubstr("the data have grown"));
  EXPECT_EQ(predict_error(), "no error");
  EXPECT_THAT(prediction_warnings(), HasSubstr("the data have grown"));
  EXPECT_EQ(CsvFile(folder_ / "again/prediction.csv", {"y"}).rows(), 5);
}

TEST_F(TrainedOnAFile, RowsAfterTheEndOfTrainingChangeNothing) {
  train_file(folder_ / "model.yaml", folder_ / "run", {"time.end=3"});
  add_a_row();
  EXPECT_EQ(resume_error({"time.end=3"}), "no error");
}

TEST_F(TrainedOnAFile, ResumingNamesTheKeyThatDiffers) {
  EXPECT_THAT(resume_error({"solver.step=0.25"}), HasSubstr("differs in 'solver.step'"));
}

TEST(SavedRun, ChangedSplitFileIsChangedData) {
  const Folder folder;
  folder.write("data.csv", "t,y\n0,0\n1,2\n2,4\n3,6\n4,8\n");
  folder.write("split.csv", "t,role\n0,train\n2,test\n");
  train_file(folder.write("model.yaml", R"(
physics: {equations: {y: k}, states: {y: {observed: first}}, parameters: {k: {fit: 1}}}
solver: {step: 0.5}
data:
  {file: data.csv, time: t, observe: [y], episodes: {length: 2},
   split: {file: split.csv, time: t, column: role}})"),
             folder / "run");
  folder.write("split.csv", "t,role\n0,test\n2,train\n");
  EXPECT_THAT(error_of([&] { return SavedRun(folder / "run"); }),
              HasSubstr("split.csv: the data have changed"));
}

TEST(SavedRun, ExportIsTheSameWithChangedDataAndWithNone) {
  const Folder folder;
  const auto write_data = [&](double gain) {
    std::string csv = "time,home,meter,y\n";
    for (const auto* home : {"north", "south"}) {
      for (int hour = 0; hour < 48; ++hour) {
        csv += fmt::format("2024-01-0{}T{:02}:00+01:00,{},{},{}\n", 1 + hour / 24, hour % 24, home,
                           gain * hour + hour % 3, 1 + 0.5 * hour + 0.01 * (hour % 2));
      }
    }
    folder.write("day1.csv", csv);
  };
  write_data(3);
  train_file(folder.write("model.yaml", R"(
physics:
  equations: {y: k * u + 1e-3 * time_of_day}
  states: {y: {observed: first}}
  parameters: {k: {fit: 1, per_node: true}, u: {column: rate}}
time: {unit: hours, zone: Europe/Madrid}
solver: {step: 0.5}
data:
  {file: "day*.csv", time: time, node: home, observe: [y], episodes: {length: 12},
   columns: {rate: {column: meter, counter: true}}})"),
             folder / "run");
  const auto exported = [&] {
    command::export_model({.input = folder / "run"});
    auto model = torch::jit::load((folder / "run/model.pt").string());
    c10::Dict<std::string, Tensor> inputs;
    inputs.insert("t", to_tensor(Numbers{20, 23, 26}));
    inputs.insert("u", to_tensor(Numbers{1, 4, 2, 3, 1, 5}, {2, 3}));
    const auto result = model.forward(
        {to_tensor(Numbers{20, 22, 26}), at::ones({2, 1}, at::kDouble), inputs, c10::IValue()});
    return to_vector(result.toTensor());
  };
  const auto with_data = exported();
  write_data(5);
  EXPECT_EQ(exported(), with_data);
  fs::remove(folder / "day1.csv");
  EXPECT_EQ(exported(), with_data);
}

TEST(SavedRun, RunsSavedInFormatOneStillResume) {
  for (const std::string kind : {"ude", "windows"}) {
    const Folder folder;
    const auto saved = source_file("tests/saved_runs/" + kind);
    fs::copy(saved, folder / "run");
    command::train({.input = saved / "config.yaml", .out = folder / "run"}, {.resume = true});
    EXPECT_TRUE(fs::exists(folder / "run/metrics.json")) << kind;
  }
}

TEST(SavedRun, FromKeepsTheNewBounds) {
  const Folder folder;
  const auto config = source_file("tests/cases/fits/new_bounds.yaml");
  train_file(config, folder / "run");
  command::train({.input = config,
                  .out = folder / "new",
                  .assignments = {"physics.parameters.k.max=10", "data.simulate.parameters.k=2"}},
                 {.from = folder / "run"});
  EXPECT_NEAR(read_json(folder / "new/metrics.json")["parameters"]["k"], 2, 1e-6);
}

TEST(SavedRun, FromStartsAtTheOldValueOrJustInsideTheNewBounds) {
  const auto study_of = [](const std::string& fit) {
    return Study(
        fmt::format("physics: {{nodes: 2, equations: {{y: -k * y}}, states: {{y: 1}}, "
                    "parameters: {{k: {{{}}}}}}}\ntime: {{end: 1}}",
                    fit));
  };
  const auto old = study_of("fit: 0.5, min: 0");
  old.model->fits()[0]->raw.data().fill_(std::log(1.4));
  const auto start_with = [&](const std::string& fit) {
    const auto study = study_of(fit);
    study.model->restore(old.model->to_archive(), false);
    return to_vector(study.model->fits()[0]->value()).back();
  };
  for (const auto* fit : {"fit: -3", "fit: 0", "fit: 2, min: 0.1", "fit: 0, max: 1",
                          "fit: 5, min: -1, max: 9", "fit: 1, per_node: true"})
    EXPECT_NEAR(start_with(fit), 0.7, 1e-14) << fit;
  EXPECT_NEAR(start_with("fit: 2, min: 1"), 1.1, 1e-14);
  EXPECT_NEAR(start_with("fit: 0.1, min: 0, max: 0.6"), 0.55, 1e-14);
}

TEST(SavedRun, WarningWhileReadingDataReachesTheMetricsAndTheReportOnce) {
  const Folder folder;
  std::string csv = "n,t,y\n";
  for (int t = 0; t < 8; ++t) csv += fmt::format("{},{},{}\n", t == 2 ? "norht" : "north", t, t);
  folder.write("data.csv", csv);
  const auto config = folder.write("model.yaml",
                                   "physics: {equations: {y: 1}, states: {y: 1}}\nsolver: {step: "
                                   "1}\ndata: {file: data.csv, time: t, node: n, observe: [y]}");
  for (const auto* run : {"first", "second"}) {
    command::simulate({.input = config, .out = folder / run});
    EXPECT_THAT(
        read_json(folder / run / "metrics.json")["warnings"].get<std::vector<std::string>>(),
        ElementsAre(HasSubstr("misspelt")));
    EXPECT_THAT(read_file(folder / run / "report.html"), HasSubstr("is its name misspelt?"));
  }
}

}  // namespace
}  // namespace odeon::test
