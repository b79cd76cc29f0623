#include "odeon/trainers/data_loss.h"
#include "odeon/trainers/scaling.h"
#include "odeon/trainers/shooting.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

class Fitting : public OnEachBackend {};
INSTANTIATE_TEST_SUITE_P(, Fitting, testing::Values(Backend::Fused, Backend::Eager), backend_name);

const std::string kLine =
    "physics: {equations: {y: slope}, states: {y: {fit: 0}}, parameters: {slope: {fit: "
    "1}}}\nsolver: {step: 1}\n"
    "data: {file: data.csv, time: t, observe: [y]}\n";

Evaluation loss_on(const Study& study, const Observations& observations) {
  const DataLoss::Setup setup{
      study.model.get(), study.model->as<Ude>()->solver(observations.timeline, study.execution),
      study.execution};
  Objective objective(
      std::make_shared<DataLoss>(setup, DataShare(observations, {at::ones({1}, at::kDouble)})),
      study.model->trainable());
  return objective.evaluate(objective.point(), true);
}

TEST_P(Fitting, StraightLineHasTheTextbookEstimatesAndErrors) {
  const auto estimates = Study(kLine, GetParam(), "t,y\n0,1\n1,3\n2,4\n3,8\n").train().estimates;
  // The residuals' squares sum to 1.8, over two degrees of freedom; the times' to 5 about their
  // mean.
  ASSERT_EQ(estimates.size(), 2);
  EXPECT_NEAR(estimates[0].value, 0.7, 1e-6);
  EXPECT_NEAR(estimates[0].standard_error, std::sqrt(0.9 * (0.25 + 2.25 / 5)), 1e-9);
  EXPECT_NEAR(estimates[1].value, 2.2, 1e-6);
  EXPECT_NEAR(estimates[1].standard_error, std::sqrt(0.9 / 5), 1e-9);
}

TEST_P(Fitting, MissingValuesGiveTheGradientWithoutTheirRows) {
  const auto gradient = [](const std::string& csv) {
    const Study study(
        "physics: {equations: {y: -k * u * y, z: y}, states: {y: 1, z: 0}, parameters: {k: {fit: "
        "1}, u: {column: u}}}\nsolver: {step: 0.5}\n"
        "data: {file: data.csv, time: t, node: n, observe: [y]}",
        GetParam(), csv);
    return loss_on(study, study.problem.observations).gradient.item<double>();
  };
  EXPECT_NEAR(gradient("n,t,u,y\na,0,1,1\na,1,1,\na,2,1,0.3\nb,0,2,1\nb,1,2,0.2\nb,2,NaN,\n"),
              gradient("n,t,u,y\na,0,1,1\na,2,1,0.3\nb,0,2,1\nb,1,2,0.2\n"), 1e-14);
}

TEST_P(Fitting, ShootingKeepsTheLastPoint) {
  const auto loss = [](int last) {
    const Study study(
        kLine, GetParam(),
        fmt::format("t,y\n0,0\n1,1\n2,2\n3,3\n4,4\n5,5\n6,6\n7,7\n8,8\n9,{}\n", last));
    const auto segments = cut_into_segments(study.problem.observations, *study.problem.system, 4);
    EXPECT_THAT(segments.timeline->first_sample, ElementsAre(0, 4, 8, 10));
    return loss_on(study, segments).loss;
  };
  EXPECT_NEAR(loss(9), 0, 1e-20);
  EXPECT_NEAR(loss(11), 4.0 / 10, 1e-12);
}

TEST(Ude, ParametersThatOnlyActTogetherAreNamedAsUnidentifiable) {
  const auto estimates =
      Study(
          "physics: {equations: {y: c - a * b * y}, states: {y: 1}, parameters: {a: {fit: 1}, b: "
          "{fit: 2}, c: {fit: 1}}}\n"
          "time: {end: 3}\ndata: {simulate: {noise: 0.01, parameters: {a: 3, b: 0.5, c: 0.2}}}")
          .train()
          .estimates;
  EXPECT_NEAR(estimates[0].value * estimates[1].value, 1.5, 0.05);
  EXPECT_TRUE(std::isinf(estimates[0].standard_error) && std::isinf(estimates[1].standard_error));
  EXPECT_NEAR(estimates[2].value, 0.2, 3 * estimates[2].standard_error);
  EXPECT_LT(estimates[2].standard_error, 0.01);
}

TEST(Ude, FrequencyIsFoundFromFarOffWhereOneShotStalls) {
  const auto stiffness = [](const std::string& observed, const std::string& train) {
    return Study(fmt::format("physics: {{equations: {{x: v, v: -k * x}}, states: {{x: 1, v: 0}}, "
                             "parameters: {{k: {{fit: 12}}}}}}\ntime: {{end: 40, output: 0.1}}\n"
                             "data: {{simulate: {{noise: 0.05, parameters: {{k: 4}}}}, observe: "
                             "{}}}\ntrain: {{{}}}",
                             observed, train))
        .train()
        .estimates[0]
        .value;
  };
  EXPECT_GT(std::abs(stiffness("[x, v]", "segment: 0, starts: 1") - 4), 1);
  EXPECT_NEAR(stiffness("[x, v]", "starts: 1"), 4, 0.005);
  EXPECT_NEAR(stiffness("[x]", "starts: 1"), 4, 0.005);
}

TEST(Ude, FindsWhenAFaultWasCleared) {
  const auto estimates = Study(
                             "physics: {module: swing, parameters: {p_max: {expr: 'where(0.1 <= t "
                             "< cleared, 0, 2.1)'}, cleared: {fit: 0.26}}}\n"
                             "time: {end: 1, output: 0.02}\ndata: {simulate: {parameters: "
                             "{cleared: 0.2137}}, observe: [delta]}")
                             .train()
                             .estimates;
  EXPECT_NEAR(estimates[0].value, 0.2137, 1e-7);
}

TEST(Ude, MiniBatchesFitAValueForEveryNode) {
  const auto estimates =
      Study(
          "physics: {nodes: 12, equations: {y: -k * y}, states: {y: 1}, parameters: {k: {fit: 1, "
          "min: 0, per_node: true}}}\ntime: {end: 2, output: 0.5}\n"
          "solver: {step: 0.1}\ndata: {simulate: {parameters: {k: {expr: 0.5 + 0.1 * node}}}}\n"
          "train: {optimizers: [{adam: {iterations: 900, learning_rate: 0.05, final_learning_rate: "
          "0, batch: 4}}]}")
          .train()
          .estimates;
  for (int node = 0; node < 12; ++node) EXPECT_NEAR(estimates[node].value, 0.5 + 0.1 * node, 1e-3);
}

TEST(Ude, EmbeddingLetsOneNetworkTellNodesApart) {
  const auto loss = [](int embedding) {
    return Study(
               fmt::format(
                   "physics: {{nodes: 4, equations: {{y: 1 - loss}}, states: {{y: 0}}, parameters: "
                   "{{loss: {{network: {{inputs: [y], hidden: [8], embedding: {}}}}}}}}}\n"
                   "time: {{end: 3, output: 0.2}}\nsolver: {{step: 0.2}}\ndata: {{simulate: "
                   "{{parameters: {{loss: {{expr: (0.5 + 0.4 * node) * y}}}}}}}}\n"
                   "train: {{optimizers: [{{levenberg_marquardt: {{iterations: 40}}}}]}}",
                   embedding))
        .train()
        .training.loss;
  };
  EXPECT_GT(loss(0), 0.1);
  EXPECT_LT(loss(1), 1e-6);
}

const std::string kNoisyLoss =
    "physics: {equations: {y: sin(t) - loss}, states: {y: 0}, parameters: {loss: {network: "
    "{inputs: [t, y], hidden: [12]}}}}\n"
    "time: {end: 20, forecast: 40, output: 0.25}\nsolver: {step: 0.25}\ndata: {simulate: {noise: "
    "0.2, parameters: {loss: {expr: 0.3 * y}}}}\n";

TEST(Ude, ValidationStopsOverfittingAndKeepsTheBestPoint) {
  Study study(kNoisyLoss +
              "train: {validation: 0.25, patience: 5, optimizers: [{levenberg_marquardt: "
              "{weight_decay: 0, tolerance: 0}}]}");
  const auto training = study.train().training;
  EXPECT_EQ(training.stop_reason, "early_stopping");
  EXPECT_EQ(training.loss,
            std::ranges::min(training.history, {}, &HistoryRow::validation_loss).loss);
  EXPECT_GT(training.loss, training.history.back().loss);
  EXPECT_EQ(study.problem.observations.with(Role::Validation).timeline->times.size(), 20);
}

TEST(Ude, WeightDecayShrinksTheWeights) {
  const auto size = [](double decay) {
    Study study(
        kNoisyLoss +
        fmt::format("train: {{optimizers: [{{lbfgs: {{iterations: 60, weight_decay: {}}}}}]}}",
                    decay));
    study.train();
    return Objective(nullptr, study.model->trainable()).point().norm().item<double>();
  };
  EXPECT_LT(size(0.01), 0.5 * size(0));
}

TEST(Ude, ForecastBeyondTheTrainedInputsSaysSo) {
  Study study(kNoisyLoss + "train: {optimizers: [{adam: {iterations: 50}}]}");
  study.train();
  const auto seen = study.problem.observations.with(Role::Train).timeline;
  EXPECT_THAT(find_extrapolation(*study.model, seen, study.model->predict(seen, {}).states),
              testing::IsEmpty());
  EXPECT_THAT(find_extrapolation(*study.model, study.problem.outputs, study.solution().states),
              testing::Contains(HasSubstr("trained on t from 0 to 20, and meets 0 to 40")));
}

TEST(Ude, HeldOutDataDoNotReachTheModel) {
  const auto weights = [](int later) {
    Study study(
        "physics: {equations: {y: n}, states: {y: 0}, parameters: {n: {network: {inputs: [y], "
        "hidden: [3]}}}}\ntime: {end: 3, forecast: 5}\n"
        "solver: {step: 1}\ndata: {file: data.csv, time: t, observe: [y]}",
        Backend::Fused, fmt::format("t,y\n0,0\n1,1\n2,3\n3,4\n4,{0}\n5,{0}\n", later));
    study.train();
    return study.solve();
  };
  EXPECT_EQ(weights(5), weights(500));
}

TEST(Ude, ResumingAtAnyStepGivesTheSameBits) {
  const auto yaml = kNoisyLoss +
                    "train: {validation: 0.2, segment: 20, optimizers: [{adam: {iterations: 6, "
                    "batch: 2}}, {lbfgs: {iterations: 7, history: 3}}, "
                    "{levenberg_marquardt: {iterations: 4}}]}";
  Study whole(yaml);
  std::vector<std::pair<Archive, Archive>> saved;
  const auto keep = [&](const Archive& state) {
    state.write(whole.folder / "state");
    saved.emplace_back(Archive::read(whole.folder / "state"), whole.model->to_archive());
  };
  const auto expected = whole.train({.checkpoint = keep, .checkpoint_seconds = 0}).training;
  ASSERT_GT(saved.size(), 20);
  for (const auto& [state, model] : saved) {
    Study resumed(yaml);
    resumed.model->restore(model, true);
    const auto result = resumed.train({.resume = state}).training;
    EXPECT_EQ(std::tuple(result.iterations, result.loss, result.history.size()),
              std::tuple(expected.iterations, expected.loss, expected.history.size()));
    EXPECT_EQ(resumed.solve(), whole.solve());
  }
}

}  // namespace
}  // namespace odeon::test
