#include "tests/fits/fit_support.h"

namespace odeon::test {
namespace {

/// A problem with exact data, and the true values in the order of its fits.
struct Known {
  std::string yaml;
  std::string csv;
  std::vector<double> truth;
};

std::string exact_csv(const std::string& physics) {
  return simulated_csv(physics + "\ntime: {end: 10, output: 0.1}\ndata: {simulate: {}}",
                       [](const Tensor& values) { return values; });
}

Known logistic(const std::string& start = "0.1") {
  return {"physics: {equations: {y: r * y * (1 - y / c)}, states: {y: " + start +
              "}, parameters: {r: {fit: 0.7}, c: {fit: 1.2}}}\n"
              "data: {file: data.csv, time: t, observe: [y]}\n",
          exact_csv("physics: {equations: {y: 0.8 * y * (1 - y)}, states: {y: 0.1}}"),
          {0.8, 1}};
}

Known oscillator() {
  return {
      "physics: {equations: {x: v, v: -k * x - d * v}, states: {x: 1, v: 0}, parameters: {k: "
      "{fit: 4.2}, d: {fit: 0.3}}}\ndata: {file: data.csv, time: t, observe: [x, v]}\n",
      exact_csv("physics: {equations: {x: v, v: -4 * x - 0.2 * v}, states: {x: 1, v: 0}}"),
      {4, 0.2}};
}

/// Over 200 seeds, 95 % intervals hold each true value 90 to 98 % of the time. `train.starts: 1`
/// only saves time here.
void expect_coverage(const Known& known, const std::function<Tensor(const Tensor&, int)>& spoil,
                     int64_t members = 1) {
  constexpr int kSeeds = 200;
  Study study(known.yaml + fmt::format("train: {{starts: 1, ensemble: {}}}", members),
              Backend::Fused, known.csv);
  auto& observations = study.problem.observations;
  const auto exact = observations.values;
  const auto solver = study.model->as<Ude>()->solver(study.problem.outputs, study.execution);
  const Models models(members, study.model);
  const Assessment assessment(models, study.problem, {}, study.execution, true);
  std::vector<double> covered(known.truth.size());
  for (int seed = 0; seed < kSeeds; ++seed) {
    observations.values = spoil(exact, seed);
    auto timeline = std::make_shared<Timeline>(*observations.timeline);
    timeline->episodes[0].observed_state = to_vector(observations.values[0]);
    observations.timeline = timeline;
    auto options = study.config.train;
    options.seed = seed;
    std::vector<Trained> trainings;
    for (int64_t member = 0; member < members; ++member) {
      for (const auto& fit : study.model->fits()) fit->raw.detach().zero_();
      trainings.push_back(fit_data(*study.model, solver, study.problem, options.member(member),
                                   study.execution, {}));
    }
    const auto estimates = RunSummary{"", study.problem, models, assessment, trainings}.estimates();
    for (size_t i = 0; i < covered.size(); ++i)
      covered[i] +=
          std::abs(estimates[i].value - known.truth[i]) < 1.96 * estimates[i].standard_error ? 1
                                                                                             : 0;
  }
  for (const double count : covered) {
    fmt::print("covered {:.1f} %\n", 100 * count / kSeeds);
    EXPECT_NEAR(count / kSeeds, 0.94, 0.04001);
  }
}

auto additive_noise(double size, double correlation) {
  return [=](const Tensor& exact, int seed) {
    return exact + size * draw_noise(exact, seed, correlation);
  };
}

TEST(Coverage, WhiteNoise) {
  expect_coverage(logistic(), additive_noise(0.03, 0));
  expect_coverage(oscillator(), additive_noise(0.05, 0));
}

TEST(Coverage, CorrelatedNoise) {
  expect_coverage(logistic(), additive_noise(0.03, 0.8));
  expect_coverage(oscillator(), additive_noise(0.05, 0.8));
}

TEST(Coverage, ProportionalNoise) {
  const auto spoil = [](const Tensor& exact, int seed) {
    return exact * (1 + 0.1 * draw_noise(exact, seed));
  };
  expect_coverage(logistic(), spoil);
  expect_coverage(oscillator(), spoil);
}

TEST(Coverage, NoisyFirstSample) {
  expect_coverage(logistic("{observed: first}"), additive_noise(0.02, 0));
  expect_coverage(logistic("{observed: first}"), additive_noise(0.02, 0.8));
}

TEST(Coverage, Ensembles) { expect_coverage(logistic(), additive_noise(0.03, 0), 4); }

}  // namespace
}  // namespace odeon::test
