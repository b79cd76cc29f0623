#include "tests/support.h"

namespace odeon::test {
namespace {

/// Runs with `q = 2 t + error`. The model's `q` is `k t`.
std::string runs_with_errors(const std::vector<std::pair<std::string, double>>& runs) {
  std::string csv = "run,t,q\n";
  for (const auto& [name, error] : runs) {
    for (int t = 0; t < 6; ++t) csv += fmt::format("{},{},{}\n", name, t, 2 * t + error);
  }
  return csv;
}

std::string split_by_name(const std::string& split, const std::string& fit = "") {
  return fmt::format(
      "physics: {{equations: {{q: k}}, states: {{q: 0}}, parameters: {{k: {{fit: 1, {}}}}}}}\n"
      "data: {{file: data.csv, time: t, node: run, observe: [q], split: {{{}}}}}",
      fit, split);
}

TEST(HeldOutNodes, TrainAndPredictScoreEach) {
  const Folder folder;
  folder.write("data.csv",
               runs_with_errors({{"mixed", 0}, {"us06", 0.5}, {"hwfet", -2}, {"udds", 0}}));
  const auto config =
      folder.write("model.yaml", split_by_name("test: [us06, hwfet], validation: [udds]"));
  const auto trained = train_file(config, folder / "run");
  EXPECT_NEAR(trained["parameters"]["k"], 2, 1e-6);
  command::predict({.input = folder / "run", .out = folder / "again"}, {});
  for (const auto& metrics : {trained, read_json(folder / "again/metrics.json")}) {
    const auto& scores = metrics["held_out_by_node"];
    EXPECT_EQ(scores.size(), 3);
    EXPECT_NEAR(scores["us06"]["q"]["model"], 0.5, 1e-5);
    EXPECT_NEAR(scores["hwfet"]["q"]["model"], 2, 1e-5);
    EXPECT_EQ(scores["udds"]["q"]["against"], "validation");
  }
  command::predict({.input = folder / "run", .out = folder / "other"},
                   {folder.write("other.csv", runs_with_errors({{"cold", 3}}))});
  EXPECT_NEAR(read_json(folder / "other/metrics.json")["held_out_by_node"]["cold"]["q"]["model"], 3,
              1e-5);
}

TEST(HeldOutNodes, SplitThatCannotWorkIsRefused) {
  const auto csv = runs_with_errors({{"mixed", 0}, {"us06", 0}});
  EXPECT_THAT(error_of(split_by_name("test: [us6]"), csv), HasSubstr("did you mean 'us06'?"));
  EXPECT_THAT(error_of(split_by_name("test: [us06], validation: [mixed]"), csv),
              HasSubstr("none is left to train on"));
  EXPECT_THAT(error_of(split_by_name("test: [us06], validation: [us06]"), csv), HasSubstr("both"));
  EXPECT_THAT(error_of(split_by_name("test: [us06]", "per_node: true"), csv),
              AllOf(HasSubstr("'us06' is held out"), HasSubstr("'k'")));
}

TEST(HeldOutNodes, OnlyTheWorstOfManyAreListed) {
  std::vector<NodeScore> scores;
  for (int n = 0; n < 3000; ++n) scores.push_back({std::to_string(n), "test", {{"q", n}}});
  const auto rows = score_rows(scores);
  EXPECT_EQ(rows.size(), 13);
  EXPECT_EQ(rows.front().first, "test RMSE of 2999");
  EXPECT_THAT(rows.back().second, HasSubstr("2988 more"));
}

TEST(Forecasts, CoverRowsThatHaveOnlyATime) {
  const Folder folder;
  folder.write("data.csv", "t,q\n2024-05-01 00:00,1\n2024-05-01 01:00,3\n2024-05-01 02:00,5\n");
  train_file(folder.write("model.yaml",
                          "physics: {equations: {q: k}, states: {q: {observed: first}}, "
                          "parameters: {k: {fit: 1}}}\n"
                          "time: {unit: hours}\ndata: {file: data.csv, time: t, observe: [q]}"),
             folder / "run");
  command::predict(
      {.input = folder / "run", .out = folder / "new"},
      {folder.write("new.csv", "t,q\n2024-06-01 00:00,7\n2024-06-01 01:00,\n2024-06-01 04:00,\n")});
  EXPECT_THAT(CsvFile(folder / "new/prediction.csv", {"q"}).numbers("q", DecimalMark::Auto),
              Pointwise(DoubleNear(1e-5), {7, 9, 15}));
}

}  // namespace
}  // namespace odeon::test
