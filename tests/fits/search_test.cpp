#include "tests/fits/fit_support.h"

namespace odeon::test {
namespace {

std::string long_lorenz(const std::string& observed) {
  return fmt::format(
      "physics: {{equations: {{x: s * (y - x), y: x * (r - z) - y, z: x * y - b * z}}, states: "
      "{{x: "
      "-8, y: 7, z: 27}}, parameters: {{s: {{fit: 5}}, r: {{fit: 15}}, b: {{fit: 5}}}}}}\n"
      "time: {{end: 60, output: 0.02}}\ndata: {{simulate: {{noise: 0.5, parameters: {{s: 10, r: "
      "28, "
      "b: 8/3}}}}, observe: {}}}",
      observed);
}

TEST(Search, ALongChaoticRecordEndsOnSegments) {
  for (const auto* observed : {"[x, y, z]", "[x]"}) {
    const auto trained = Study(long_lorenz(observed)).train();
    EXPECT_GT(verdict_of(trained).segments, 10) << observed;
    EXPECT_NEAR(verdict_of(trained).variables.at(0).residual, 0.5, 0.03);
    for (size_t i = 0; const double truth : {10.0, 28.0, 8.0 / 3}) {
      const auto& estimate = trained.estimates.at(i++);
      EXPECT_NEAR(estimate.value, truth, 3 * estimate.standard_error) << observed;
      EXPECT_LT(estimate.standard_error, 0.01 * truth);
    }
  }
}

TEST(Search, SegmentsDoNotHideAWrongModel) {
  const auto verdict = verdict_of(
      Study("physics: {equations: {x: v, v: -k * x - d * v}, states: {x: 1, v: 0}, parameters: {k: "
            "{fit: 3}, d: 0}}\ntime: {end: 60, output: 0.1}\n"
            "data: {simulate: {noise: 0.03, parameters: {k: 4, d: 0.02}}}")
          .train());
  EXPECT_EQ(verdict.segments, 0);
  EXPECT_EQ(verdict.grade, Verdict::Grade::Structure);
  EXPECT_THAT(verdict.summary, HasSubstr("starts did better"));
}

const std::string kSpringsOfNodes =
    "physics: {nodes: 24, equations: {x: v, v: -k * x - d * v}, states: {x: 1, v: 0}, parameters: "
    "{k: {fit: 10, min: 0, per_node: true}, d: {fit: 0.5, min: 0}}}\ntime: {end: 20, output: 0.1}\n"
    "data: {simulate: {noise: 0.05, parameters: {k: {expr: 1 + 4 * node}, d: 0.1}}, observe: "
    "[x]}\n";

TEST(Search, EachNodeFindsItsOwnFrequency) {
  const auto estimates = Study(kSpringsOfNodes + "train: {segment: 0}").train().estimates;
  for (int node = 0; node < 24; ++node)
    EXPECT_NEAR(estimates.at(node).value, 1 + 4 * node, 4 * estimates.at(node).standard_error);
  EXPECT_NEAR(estimates.at(24).value, 0.1, 0.002);
}

TEST(Search, ResumingGivesTheSameBits) {
  const std::string yaml =
      "physics: {equations: {x: v, v: -k * x}, states: {x: {observed: first}, v: 0}, parameters: "
      "{k: {fit: 70, prior: {mean: 5, sd: 10}}}}\nsolver: {step: 0.1}\n"
      "data: {file: data.csv, time: t, observe: [x]}\ntrain: {segment: 0}";
  const auto csv = simulated_csv(
      "physics: {equations: {x: v, v: -4 * x}, states: {x: 1, v: 0}}\ntime: {end: 6, output: 0.1}\n"
      "data: {simulate: {noise: 0.05}, observe: [x]}",
      [](const Tensor& values) { return values; });
  Study whole(yaml, Backend::Fused, csv);
  std::vector<std::pair<Archive, Archive>> saved;
  const auto keep = [&](const Archive& state) {
    saved.emplace_back(state, whole.model->to_archive());
  };
  const auto expected = whole.train({.checkpoint = keep, .checkpoint_seconds = 0});
  ASSERT_GT(verdict_of(expected).starts, 1);
  EXPECT_NEAR(expected.estimates[0].value, 4, 0.05);
  for (size_t i = 0; i < saved.size(); i += 1 + saved.size() / 10) {
    Study resumed(yaml, Backend::Fused, csv);
    resumed.model->restore(saved[i].second, true);
    const auto found = resumed.train({.resume = saved[i].first});
    EXPECT_EQ(found.estimates[0].value, expected.estimates[0].value);
    EXPECT_EQ(found.training.iterations, expected.training.iterations);
  }
}

TEST(Search, ASecondMinimumThatFitsAsWellIsNamed) {
  // The two rates of an oral dose can trade places, if the volume follows.
  const auto verdict = verdict_of(
      Study("physics: {equations: {gut: -ka * gut, c: ka * gut / v - ke * c}, states: {gut: 10, c: "
            "0}, parameters: {ka: {fit: 1, min: 0}, ke: {fit: 0.5, min: 0}, v: {fit: 1, min: 0}}}\n"
            "time: {end: 12, output: 0.25}\n"
            "data: {simulate: {noise: 0.02, parameters: {ka: 1.5, ke: 0.3, v: 2}}, observe: [c]}")
          .train());
  EXPECT_THAT(verdict.warnings,
              testing::Contains(AllOf(HasSubstr("almost as well"), HasSubstr("ke = 1."))));
}

Trained decay_fit(const std::string& parameters, const std::string& truth,
                  const std::string& train = "{}") {
  return Study(fmt::format("physics: {{equations: {{y: -k * y + u}}, states: {{y: 1}}, parameters: "
                           "{{{}}}}}\ntime: {{end: 5, output: 0.1}}\n"
                           "data: {{simulate: {{noise: 0.01, parameters: {{{}}}}}}}\ntrain: {}",
                           parameters, truth, train))
      .train();
}

TEST(Judgement, AGoodFitReportsItsNoiseAndNeedsNoSearch) {
  const auto verdict = verdict_of(decay_fit("k: {fit: 3}, u: 0", "k: 1"));
  EXPECT_EQ(verdict.grade, Verdict::Grade::Good);
  EXPECT_EQ(verdict.starts, 1);
  EXPECT_NEAR(verdict.variables.at(0).noise, 0.01, 0.003);
  EXPECT_GT(verdict.variables.at(0).explained, 0.99);
}

TEST(Judgement, AValueOnItsBoundIsNamed) {
  EXPECT_THAT(verdict_of(decay_fit("k: {fit: 0.5, max: 0.99}, u: 0", "k: 1.01")).warnings,
              ElementsAre(HasSubstr("'k' ends on its bound of 0.99")));
}

TEST(Judgement, AFitThatCannotMoveFailsAndBlamesNoParameter) {
  const auto trained = decay_fit("k: 1, late: {fit: 2}, u: {expr: 'late * (t > 9)'}", "k: 2");
  EXPECT_EQ(verdict_of(trained).grade, Verdict::Grade::Failed);
  EXPECT_THAT(verdict_of(trained).summary, HasSubstr("could not move"));
  EXPECT_FALSE(trained.estimates[0].unidentifiable);
}

TEST(Judgement, AFitThatStopsWithNothingToShowFails) {
  const auto verdict = verdict_of(
      decay_fit("k: {fit: 0.01}, u: 0", "k: 1", "{optimizers: [adam: {iterations: 2}]}"));
  EXPECT_EQ(verdict.grade, Verdict::Grade::Failed);
  EXPECT_THAT(verdict.summary, HasSubstr("did not converge"));
}

TEST(Judgement, AnErrorThatDwarfsItsValueMakesItUnidentifiable) {
  const auto estimates =
      decay_fit("k: {fit: 2}, weak: {fit: 1, min: 0}, u: {expr: 1e-7 * weak / (1 + weak)}", "k: 1")
          .estimates;
  EXPECT_FALSE(estimates[0].unidentifiable);
  EXPECT_TRUE(estimates[1].unidentifiable);
}

/// A lag, driven ever harder, whose `extra` term is `truth`, measured with a slow disturbance that
/// no input explains.
std::pair<nlohmann::json, nlohmann::json> lag_with_network(
    const std::string& truth, double drift, int seed,
    const std::vector<std::string>& assignments = {}) {
  const std::string physics =
      "physics: {{equations: {{y: u - k * y + extra}}, states: {{y: 0}}, parameters: {{u: {{expr: "
      "(0.5 + t / 60) * (sin(t) + sin(0.37 * t))}}, k: {}, extra: {}}}}}\nsolver: {{step: 0.25}}\n";
  const Folder folder;
  folder.write("data.csv",
               simulated_csv(fmt::format(fmt::runtime(physics), 0.7, "{expr: " + truth + "}") +
                                 "time: {end: 150, output: 0.25}\ndata: {simulate: {}}",
                             [&](const Tensor& exact) {
                               return exact + 0.01 * draw_noise(exact, seed) +
                                      drift * draw_noise(exact, 100 + seed, 0.97);
                             }));
  const auto config = folder.write(
      "lag.yaml",
      fmt::format(fmt::runtime(physics), "{fit: 1}",
                  "{network: {inputs: [y, u], hidden: [8, 8]}}") +
          "time: {end: 60, forecast: 150}\ndata: {file: data.csv, time: t, observe: [y]}");
  auto metrics = train_file(config, folder / "run", assignments);
  return {metrics["held_out"]["y"], metrics["verdict"]["learned_terms"]};
}

TEST(LearnedTerms, ThatHaveNothingToLearnPredictAboutAsWellAsThePhysics) {
  constexpr int kSeeds = 6;
  double tested = 0;
  double free = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const auto [test, gain] = lag_with_network("0", 0.15, seed);
    EXPECT_LE(gain["model_error"], gain["physics_error"]);
    const double physics = test["physics_only"];
    tested += test["model"].get<double>() / physics / kSeeds;
    free += lag_with_network("0", 0.15, seed, {"train.validation=0"}).first["model"].get<double>() /
            physics / kSeeds;
  }
  fmt::print("beside the physics: {:.2f} tested, {:.2f} free\n", tested, free);
  // The held-back data are few, so the choice that they lead to loses a little on others.
  EXPECT_LT(tested, 1.15);
  EXPECT_GT(free, 1.3);
}

TEST(LearnedTerms, ThatGainAreKept) {
  const auto [test, gain] = lag_with_network("-0.3 * tanh(3 * y)", 0, 0);
  EXPECT_EQ(gain["action"], "kept");
  EXPECT_LT(test["model"], 0.5 * test["physics_only"].get<double>());
}

}  // namespace
}  // namespace odeon::test
