#include "odeon/trainers/fit/layout.h"
#include "odeon/trainers/uncertainty.h"
#include "tests/fits/fit_support.h"

namespace odeon::test {
namespace {

class NoisyFit : public OnEachBackend {};
INSTANTIATE_TEST_SUITE_P(, NoisyFit, testing::Values(Backend::Fused, Backend::Eager), backend_name);

std::string decay(const std::string& observed, const std::string& rest = "") {
  return fmt::format(
      "physics: {{equations: {{y: -k * y}}, states: {{y: 10}}, parameters: {{k: {{fit: 1}}}}}}\n"
      "solver: {{step: 0.25}}\ndata: {{file: data.csv, time: t, observe: {}}}\n{}",
      observed, rest);
}

std::string decay_data(const std::function<Tensor(const Tensor&)>& spoil) {
  return simulated_csv(
      "physics: {equations: {y: -0.5 * y}, states: {y: 10}}\ntime: {end: 10, output: 0.25}\n"
      "data: {simulate: {}}",
      spoil);
}

TEST_P(NoisyFit, APriorGivesTheNormalPosterior) {
  // With y = slope t and errors of 0.5, the data alone have the precision 14 / 0.25 about 29 / 14.
  const auto estimate =
      Study(
          "physics: {equations: {y: slope}, states: {y: 0}, parameters: {slope: {fit: 1, prior: "
          "{mean: 1, sd: 0.2}}}}\nsolver: {step: 1}\n"
          "data: {file: data.csv, time: t, observe: {y: {column: y, sigma: 0.5}}}",
          GetParam(), "t,y\n0,0\n1,2\n2,4.5\n3,6\n")
          .train()
          .estimates.at(0);
  EXPECT_NEAR(estimate.value, (29 / 0.25 + 25) / (56 + 25), 1e-6);
  EXPECT_NEAR(estimate.standard_error, 1.0 / 9, 1e-6);
}

TEST_P(NoisyFit, ASentinelValueIsNamedAndLeftOut) {
  const auto spoilt = [](double value) {
    return decay_data([&](const Tensor& exact) {
      auto values = exact + 0.05 * draw_noise(exact, 1);
      values[7].fill_(value);
      return values;
    });
  };
  const auto without = Study(decay("[y]"), GetParam(), spoilt(NAN)).train();
  const auto with = Study(decay("[y]"), GetParam(), spoilt(-9999)).train();
  EXPECT_TRUE(verdict_of(without).outliers.empty());
  ASSERT_EQ(verdict_of(with).outliers.size(), 1);
  EXPECT_EQ(verdict_of(with).outliers[0].time, 1.75);
  EXPECT_NEAR(with.estimates[0].value, without.estimates[0].value, 1e-6);
  EXPECT_NEAR(with.estimates[0].standard_error, without.estimates[0].standard_error, 1e-6);
}

TEST(Noise, ThatGrowsWithTheSignalIsFoundAndWeighted) {
  const auto csv =
      decay_data([](const Tensor& exact) { return exact * (1 + 0.05 * draw_noise(exact, 2)); });
  // For log y = log 10 - k t with errors of 0.05, the error of k is 0.05 / |t| = 0.00134.
  for (const auto* observed : {"[y]", "{y: {column: y, noise: proportional}}"}) {
    const auto trained = Study(decay(observed), Backend::Fused, csv).train();
    EXPECT_TRUE(verdict_of(trained).variables.at(0).noise_is_proportional);
    EXPECT_TRUE(verdict_of(trained).outliers.empty());
    EXPECT_NEAR(trained.estimates[0].standard_error, 0.00134, 0.0005);
    EXPECT_NEAR(trained.estimates[0].value, 0.5, 0.004);
  }
  const auto unweighted =
      Study(decay("{y: {column: y, noise: constant}}"), Backend::Fused, csv).train();
  EXPECT_GT(unweighted.estimates[0].standard_error, 0.004);
}

TEST(Noise, EachNodeHasTheErrorsOfItsOwnNoise) {
  // Whatever a node's size, its relative noise is the same, and so must be the error of its rate.
  const auto noise = draw_noise(at::empty({4, 81}), 5);
  std::string csv = "n,t,y\n";
  for (int64_t i = 0; const double draw : to_vector(noise)) {
    const auto [node, sample] = std::div(i++, int64_t{81});
    const double time = 0.125 * static_cast<double>(sample);
    csv += fmt::format("{},{},{}\n", node, time,
                       std::pow(10, node) * (std::exp(-0.5 * time) + 0.03 * draw));
  }
  const auto trained =
      Study(
          "physics: {equations: {y: -k * y}, states: {y: {fit: 10, per_node: true}}, parameters: "
          "{k: {fit: 1, min: 0, per_node: true}}}\ndata: {file: data.csv, time: t, node: n, "
          "observe: [y]}",
          Backend::Fused, csv)
          .train();
  EXPECT_TRUE(verdict_of(trained).outliers.empty());
  for (const auto& rate : std::span(trained.estimates).last(4)) {
    EXPECT_NEAR(rate.value, 0.5, 3 * rate.standard_error);
    EXPECT_NEAR(rate.standard_error, 0.0103, 0.003);  // From the derivatives of y0 exp(-k t).
  }
}

TEST(Noise, AnEpisodeDoesNotStartFromAnOutlier) {
  for (const double first : {-9999.0, -50.0, 100.0}) {
    auto yaml = decay("[y]");
    yaml.replace(yaml.find("10"), 2, "{observed: first}");
    const auto csv = decay_data([&](const Tensor& exact) {
      auto values = exact + 0.05 * draw_noise(exact, 1);
      values[0].fill_(first);
      return values;
    });
    const auto trained = Study(yaml, Backend::Fused, csv).train();
    EXPECT_NEAR(trained.estimates[0].value, 0.5, 0.01) << first;
    EXPECT_EQ(verdict_of(trained).outliers.size(), 1) << first;
    EXPECT_THAT(verdict_of(trained).warnings, ElementsAre(HasSubstr("first sample")));
  }
}

TEST(Noise, ALongStretchOfCodesForMissingValuesIsLeftOut) {
  const auto csv = decay_data([](const Tensor& exact) {
    auto values = exact + 0.05 * draw_noise(exact, 1);
    values.slice(0, 8, 20).fill_(-9999);
    return values;
  });
  const auto trained = Study(decay("[y]"), Backend::Fused, csv).train();
  EXPECT_NEAR(trained.estimates[0].value, 0.5, 0.01);
  EXPECT_EQ(verdict_of(trained).outliers.size(), 12);
}

TEST(Noise, APooledSpreadAndCentreAreThoseOfTheRandomEffectsModel) {
  constexpr int64_t kNodes = 60;
  const auto values =
      3 + 0.5 * draw_noise(at::empty({kNodes, 1}), 3) + draw_noise(at::empty({kNodes, 6}), 4) * 0.6;
  std::string csv = "n,t,level\n";
  for (int64_t i = 0; const double value : to_vector(values)) {
    csv += fmt::format("{},{},{}\n", i / 6, i % 6, value);
    ++i;
  }
  const auto trained =
      Study(
          "physics: {equations: {y: 0}, states: {y: 0}, parameters: {m: {fit: 1, per_node: true, "
          "pooled: true}}, outputs: {level: y + m}}\nsolver: {step: 1}\n"
          "data: {file: data.csv, time: t, node: n, observe: [level]}",
          Backend::Fused, csv)
          .train();
  // The analysis of variance of a balanced design. The weak prior on the spread adds about 1 %.
  const auto means = values.mean(1);
  const auto between = means.var().item<double>();
  const auto within = values.var(at::IntArrayRef{1}).mean().item<double>();
  const auto& population = trained.populations.at(0);
  EXPECT_NEAR(population.centre, means.mean().item<double>(), 1e-5);
  EXPECT_NEAR(population.spread / std::sqrt(between - within / 6), 1, 0.03);
  EXPECT_NEAR(population.standard_error / std::sqrt(between / kNodes), 1, 0.03);
}

TEST(Blocks, SolveAndErrorsAreThoseOfTheFullMatrix) {
  Study study(
      "physics: {nodes: 25, equations: {y: b - k * y}, states: {y: {fit: 1, per_node: true}}, "
      "parameters: {b: {fit: 0.1}, k: {fit: 1, per_node: true}}}\ntime: {end: 3, output: 0.25}\n"
      "solver: {step: 0.25}\ndata: {simulate: {noise: 0.01, parameters: {k: {expr: 0.5 + node / "
      "25}}}}");
  const auto& observations = study.problem.observations;
  study.train();
  DataLoss::Setup setup{
      study.model.get(), study.model->as<Ude>()->solver(observations.timeline), {}};
  const DataShare share(observations, {observation_sigmas(observations)});
  const auto solve = [&] {
    const auto loss = std::make_shared<DataLoss>(setup, share);
    Objective objective(loss, setup.variables());
    objective.evaluate(objective.point(), false);
    const auto equations = objective.linearise(objective.point());
    NoiseModel noise(share.compare(loss->predictions()), share.variables);
    noise.variables[0].significance = 10;
    noise.variables[0].fit.correlation = 0.3;
    return std::pair(DampedSystem(equations.matrix, 1e-3).solve(objective.point()),
                     uncertainty_of(equations, share, noise).variances.log());
  };
  const auto full = solve();
  setup.layout = choose_layout(setup, owners_of(*study.problem.outputs), {}, share.all_values);
  ASSERT_EQ(setup.layout->width(), 3);
  const auto by_blocks = solve();
  EXPECT_LT(difference(by_blocks.first, full.first), 1e-9);
  EXPECT_LT(difference(by_blocks.second, full.second), 1e-9);
}

}  // namespace
}  // namespace odeon::test
