#include "odeon/core/files.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

const std::string kCooling =
    "physics:\n  equations: {y: -k * y - extra}\n  states: {y: 1}\n  parameters: {k: {fit: 1}, "
    "extra: 0}\n  outputs: {twice: 2 * y}\n"
    "time: {end: 2, output: 0.5}\nsolver: {step: 0.05}\ndata: {simulate: {parameters: {k: 0.5}}, "
    "observe: [y]}\n";

std::vector<double> predicted(const fs::path& run, const std::string& column) {
  return CsvFile(run / "prediction.csv", {column}).numbers(column);
}

TEST(Command, TrainingLeavesAWholeRunFolderThatPredictsFurther) {
  const Folder folder;
  const auto metrics = train_file(folder.write("model.yaml", kCooling), folder / "run");
  for (const auto* key :
       {"backend", "device", "iterations", "stop_reason", "train_seconds", "compile_seconds"})
    EXPECT_TRUE(metrics.contains(key)) << key;
  EXPECT_NEAR(metrics["parameters"]["k"], 0.5, 1e-9);
  EXPECT_THAT(read_file(folder / "run/prediction.csv"),
              testing::StartsWith("node,episode,t,y,twice\n0,0,0,1,2\n0,0,0.5,0.7788"));
  EXPECT_EQ(CsvFile(folder / "run/history.csv", {"loss"}).rows(),
            metrics["iterations"].get<size_t>() + 1);
  command::predict({.input = folder / "run",
                    .out = folder / "later",
                    .assignments = {"time.end=6", "physics.states.y=3"}});
  EXPECT_NEAR(predicted(folder / "later", "y").back(), 3 * std::exp(-3), 1e-7);
}

// Never train these again: they stand for what users have stored.
TEST(Command, RunsSavedInFormatOneStillPredictTheSame) {
  for (const std::string kind : {"ude", "windows", "single_network", "surrogate"}) {
    const Folder folder;
    const auto run = source_file("tests/saved_runs/" + kind);
    command::predict({.input = run, .out = folder / "again"});
    EXPECT_THAT(predicted(folder / "again", "y"), Pointwise(DoubleNear(1e-7), predicted(run, "y")))
        << kind;
  }
}

TEST(Command, ExistingRunIsNeverOverwrittenUnasked) {
  const Folder folder;
  const auto config = folder.write("model.yaml", kCooling);
  train_file(config, folder / "run");
  const auto checkpoint = read_file(folder / "run/checkpoint.cbor");
  EXPECT_THAT(error_of([&] { command::train({.input = config, .out = folder / "run"}); }),
              HasSubstr("already holds a run"));
  EXPECT_THAT(error_of([&] { command::simulate({.input = config, .out = folder / "run"}); }),
              HasSubstr("already holds a run"));
  EXPECT_THAT(
      error_of([&] {
        command::predict({.input = folder / "run", .out = folder / "run", .overwrite = true});
      }),
      HasSubstr("own input"));
  EXPECT_THAT(error_of([&] { train_file(config, folder / "run", {"physics.parameters.k=1"}); }),
              HasSubstr("nothing to train"));
  EXPECT_THAT(error_of([&] {
                command::train(
                    {.input = config, .out = folder / "run", .assignments = {"time.end=3"}},
                    {.resume = true});
              }),
              HasSubstr("cannot be resumed"));
  EXPECT_EQ(read_file(folder / "run/checkpoint.cbor"), checkpoint);
}

TEST(Command, FailedNodeLeavesTheOthersResults) {
  const Folder folder;
  const auto config = folder.write(
      "model.yaml",
      "physics: {equations: {y: y^2}, states: {y: {nodes: [0.1, 1]}}}\ntime: {output: [2]}");
  EXPECT_THROW(command::simulate({.input = config, .out = folder / "run"}), NumericalError);
  EXPECT_THAT(predicted(folder / "run", "y"),
              ElementsAre(DoubleNear(0.125, 1e-9), testing::IsNan()));
}

TEST(Command, CoarseFixedStepIsReported) {
  const Folder folder;
  const auto config = folder.write("model.yaml",
                                   "physics: {equations: {y: -y}, states: {y: 1}}\ntime: {end: 4, "
                                   "output: 1}\nsolver: {method: euler, step: 0.5}");
  command::simulate({.input = config, .out = folder / "run"});
  EXPECT_THAT(read_json(folder / "run/metrics.json")["warnings"][0].get<std::string>(),
              HasSubstr("solver.step is coarse"));
}

TEST(Command, NamesFromTheDataStayTextInTheReportAndTheTable) {
  const Folder folder;
  folder.write("data.csv",
               "n,t,y\n</script><b>,0,1\n</script><b>,1,2\n\"=a,b\",0,1\n\"=a,b\",1,2\n");
  const auto config = folder.write("model.yaml",
                                   "physics: {equations: {y: 1}, states: {y: 1}}\ndata: {file: "
                                   "data.csv, time: t, node: n, observe: [y]}");
  command::simulate({.input = config, .out = folder / "run"});
  const auto report = read_file(folder / "run/report.html");
  EXPECT_TRUE(!report.contains("</script><b>") && report.contains("\\u003c/script>\\u003cb>"));
  EXPECT_EQ(CsvFile(folder / "run/prediction.csv", {"node"}).cells("node")[2], "'=a,b");
}

TEST(Command, ForecastFromAnotherFileCountsTimeFromTheSameOrigin) {
  const Folder folder;
  folder.write("first.csv", "time,u,y\n2024-01-01 00:00,1,0\n2024-01-01 01:00,1,2\n");
  const auto later =
      folder.write("later.csv", "time,u,y\n2024-01-03 00:00,3,1\n2024-01-03 01:00,3,\n");
  train_file(folder.write("model.yaml",
                          "physics: {equations: {y: k * u}, states: {y: {observed: first}}, "
                          "parameters: {k: {fit: 1}, u: {column: u}}}\n"
                          "time: {unit: hours}\ndata: {file: first.csv, time: time, observe: [y]}"),
             folder / "run");
  command::predict({.input = folder / "run",
                    .out = folder / "later",
                    .assignments = {"data.file=" + later.string()}});
  EXPECT_THAT(predicted(folder / "later", "t"), ElementsAre(48, 49));
  EXPECT_THAT(predicted(folder / "later", "y"), Pointwise(DoubleNear(1e-6), {1, 7}));
}

TEST(Command, FrozenNetworkIsCarriedToANewNode) {
  const Folder folder;
  const auto config = folder.write("model.yaml", R"(
physics:
  equations: {y: gain * sin(t) - loss}
  states: {y: 0}
  parameters: {gain: {fit: 1, per_node: true}, loss: {network: {inputs: [y], hidden: [6]}}}
time: {end: 12, output: 0.25}
solver: {step: 0.25}
data: {simulate: {parameters: {gain: 2, loss: {expr: tanh(y)}}}}
train: {target_rmse: 1e-4})");
  train_file(config, folder / "run");
  command::train({.input = config,
                  .out = folder / "new",
                  .assignments = {"data.simulate.parameters.gain=1.4"}},
                 {.from = folder / "run", .freeze = {"networks"}});
  EXPECT_NEAR(read_json(folder / "new/metrics.json")["parameters"]["gain"]["0"], 1.4, 5e-3);
  const auto weights = [&](const std::string& run) {
    return SavedRun(folder / run).models[0]->to_archive().at("network:loss.weight1");
  };
  EXPECT_TRUE(weights("new").equal(weights("run")));
}

TEST(Command, EnsembleBandsCoverTheTruthAndWidenWithTheNoise) {
  const Folder folder;
  const auto config = folder.write("model.yaml", kCooling + "train: {ensemble: 8}");
  const auto width = [&](double noise) {
    train_file(config, folder / "run",
               {"time.output=0.05", fmt::format("data.simulate.noise={}", noise)});
    const double low = predicted(folder / "run", "y_low").back();
    const double high = predicted(folder / "run", "y_high").back();
    EXPECT_THAT(std::exp(-1), AllOf(testing::Gt(low), testing::Lt(high)));
    return high - low;
  };
  EXPECT_NEAR(width(0.03) / width(0.003), 10, 1);
}

}  // namespace
}  // namespace odeon::test
