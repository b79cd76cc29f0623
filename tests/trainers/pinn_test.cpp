#include "odeon/core/files.h"
#include "odeon/trainers/collocation_loss.h"
#include "odeon/trainers/data_loss.h"
#include "odeon/trainers/window_solver.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

const std::string kPinn = "\ntrain: {method: pinn}";

std::string example(const std::string& name) {
  return read_file(source_file("examples/" + name + ".yaml"));
}

/// The PINN's states, and the solver's at a far tighter tolerance.
std::pair<Tensor, Tensor> train_and_solve(const std::string& yaml,
                                          Backend backend = Backend::Fused) {
  Study study(yaml, backend);
  study.train();
  const at::NoGradGuard no_gradients;
  return {
      study.solution().states,
      Solver(study.problem.system, {}, {.rtol = 1e-13}, {}, study.problem.outputs).solve().states};
}

double worst_relative_error(const std::string& yaml) {
  const auto [found, expected] = train_and_solve(yaml);
  return ((found - expected).norm(2, 0) / expected.norm(2, 0).clamp_min(1e-6)).max().item<double>();
}

TEST(WindowedPinn, SwingIsRightToAHundredThousandthOfADegreeForTenSeeds) {
  for (int seed = 0; seed < 10; ++seed) {
    const auto [found, expected] =
        train_and_solve(example("swing_pinn") + fmt::format("  seed: {}", seed));
    EXPECT_LT(column_rms(found - expected)[0] * 180 / std::numbers::pi, 1e-5);
    EXPECT_THAT(to_vector(found[-1]), Pointwise(DoubleNear(1e-6), {0.398970, -0.578390}));
    EXPECT_NEAR(found.select(1, 0).max().item<double>(), 0.722859, 1e-5);
  }
}

TEST(WindowedPinn, HardSystemsAreRightWithTheSameDefaults) {
  for (const auto& yaml :
       {"physics: {module: swing, parameters: {p_max: {steps: [[0, 2.1], [0.1, 0], [0.446, "
        "2.1]]}}}\ntime: {end: 3, output: 0.002}" +
            kPinn,
        "physics: {equations: {x: v, v: 5 * (1 - x^2) * v - x}, states: {x: 2, v: 0}}\ntime: {end: "
        "23.3, output: 0.01}" +
            kPinn,
        "physics: {equations: {x: 10 * (y - x), y: x * (28 - z) - y, z: x * y - 8 / 3 * z}, "
        "states: {x: 1, y: 1, z: 1}}\ntime: {end: 5, output: 0.005}" +
            kPinn,
        "physics: {equations: {y: -abs(y) * 3 - 1}, states: {y: {nodes: [1, 2]}}}\ntime: {end: 1}" +
            kPinn,
        "physics: {module: swing}\ntime: {end: 5}" + kPinn, example("two_machines"),
        example("reclosure")}) {
    EXPECT_LT(worst_relative_error(yaml), 1e-5) << yaml;
  }
}

class PinnOn : public OnEachBackend {};
INSTANTIATE_TEST_SUITE_P(, PinnOn, testing::Values(Backend::Fused, Backend::Eager), backend_name);

TEST_P(PinnOn, LogisticGrowthDoesNotStayAtZero) {
  const auto found =
      train_and_solve(
          "physics: {equations: {y: y * (1 - y)}, states: {y: 0.001}}\ntime: {output: [7, 20]}" +
              kPinn,
          GetParam())
          .first;
  EXPECT_THAT(to_vector(found), Pointwise(DoubleNear(1e-6), {0.523294, 0.999998}));
}

TEST(WindowedPinn, GradientsAreThoseOfTheSolver) {
  const Study study(
      "physics:\n  module: swing\n  states: {delta: {fit: 0.5}}\n"
      "  parameters: {inertia: {fit: 4}, cleared: {fit: 0.15}, p_max: {expr: '2.1 * (t > "
      "cleared)'}, damping: {network: {inputs: [omega], hidden: [3], output_gain: 1, scale: "
      "0.01}}}\n"
      "time: {end: 1, output: 0.1}\ndata: {simulate: {noise: 0.1}}" +
      kPinn);
  const auto& observations = study.problem.observations;
  const auto gradient = [&](const std::shared_ptr<const Integrator>& solver) {
    Objective objective(
        std::make_shared<DataLoss>(DataLoss::Setup{study.model.get(), solver},
                                   DataShare(observations, {observation_sigmas(observations)})),
        study.model->trainable());
    const auto by_autograd = objective.evaluate(objective.point(), true).gradient;
    EXPECT_LT(difference(2 * objective.linearise(objective.point()).gradient, by_autograd), 1e-9);
    return by_autograd;
  };
  EXPECT_LT(
      difference(gradient(std::make_shared<WindowSolver>(*study.model->as<WindowedPinn>(), 1e-9,
                                                         study.execution, observations.timeline)),
                 gradient(std::make_shared<Solver>(study.problem.system, study.model->networks(),
                                                   SolverOptions{.rtol = 1e-11}, study.execution,
                                                   observations.timeline))),
      1e-7);
}

TEST(WindowedPinn, InertiaAndDampingComeBackWithHonestErrors) {
  constexpr int kTrials = 40;
  std::vector<double> scores;
  for (int seed = 0; seed < kTrials; ++seed) {
    auto yaml = example("swing_inverse");
    yaml.insert(yaml.find("    samples"), fmt::format("    seed: {}\n", seed));
    if (seed % 2 == 1) yaml.replace(yaml.find("fit: 10"), 7, "fit: 2.5");
    if (seed % 4 > 1) yaml.replace(yaml.find("fit: 0.1"), 8, "fit: 0.025");
    const auto estimates = Study(yaml).train().estimates;
    EXPECT_NEAR(estimates[0].value, 5, 0.05);
    EXPECT_NEAR(estimates[1].value, 0.05, 0.0025);
    scores.insert(scores.end(), {(estimates[0].value - 5) / estimates[0].standard_error,
                                 (estimates[1].value - 0.05) / estimates[1].standard_error});
  }
  // Of 80 misses, 55 +/- 4 should lie within one standard error, and 76 +/- 2 within two.
  const auto within = [&](double bound) {
    return std::ranges::count_if(scores, [&](double score) { return std::abs(score) < bound; });
  };
  fmt::print("of {}: {} within one standard error, {} within two\n", scores.size(), within(1),
             within(2));
  EXPECT_THAT(within(1), AllOf(testing::Ge(44), testing::Le(65)));
  EXPECT_GE(within(2), 71);
}

TEST(WindowedPinn, LearnsATermFromData) {
  Study study(
      "physics: {equations: {y: 1 - loss}, states: {y: 0}, parameters: {loss: {network: {inputs: "
      "[y], hidden: [5]}}}}\ntime: {end: 2, output: 0.1}\n"
      "data: {simulate: {parameters: {loss: {expr: y^2}}}}\ntrain: {method: pinn, target_rmse: "
      "1e-5}");
  EXPECT_EQ(study.train().training.stop_reason, "target_rmse");
  EXPECT_NEAR(study.solve().back(), std::tanh(2), 5e-5);
}

TEST(WindowedPinn, BlowUpIsAFailureWithItsTime) {
  EXPECT_THAT(
      error_of([] {
        Study("physics: {equations: {y: y^2}, states: {y: 1}}\ntime: {end: 2}" + kPinn).train();
      }),
      testing::ContainsRegex("node 0 failed at t = (1:|0.9999)"));
}

TEST(SinglePinn, MissedToleranceKeepsTheFilesAndFails) {
  const Folder folder;
  const auto config = folder.write(
      "model.yaml",
      "physics: {equations: {y: y * (1 - y)}, states: {y: 0.001}}\ntime: {end: 20}\n"
      "train: {method: pinn, initial: soft, points: 100, optimizers: [{adam: {iterations: 50}}]}");
  EXPECT_THAT(error_of([&] { train_file(config, folder / "run"); }),
              HasSubstr("misses train.tolerance = 0.0001"));
  EXPECT_GT(read_json(folder / "run/metrics.json")["relative_error"]["y"], 0.01);
  EXPECT_TRUE(fs::exists(folder / "run/report.html"));
}

TEST(SinglePinn, ResamplingPutsPointsWhereTheResidualIs) {
  const Study study(
      "physics: {equations: {y: 1000 * (1 < t < 1.3)}, states: {y: 0}}\ntime: {end: 3}\n"
      "train: {method: pinn, network: {hidden: [8]}, points: 200, resample: true}");
  const TypicalPoints typical(study.problem, study.problem.observations, study.execution);
  CollocationLoss loss(*study.model->as<Pinn>(), study.problem, typical, study.config.train,
                       study.execution);
  std::map<std::string, Tensor> memory;
  loss.prepare(memory);
  // The pulse holds all the residual of an untrained network, and a tenth of the even half.
  const auto times = memory.at("collocation");
  EXPECT_NEAR(((times > 1) & (times < 1.3)).sum().item<double>(), 100 + 10, 5);
  EXPECT_GE((times < 1).sum().item<int>(), 30);
}

TEST(SinglePinn, ReluGetsAMessageAboutSmoothness) {
  testing::internal::CaptureStderr();
  const Study study(
      "physics: {module: swing}\ntime: {end: 1}\ntrain: {method: pinn, network: {activation: "
      "relu}}");
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("ReLU is not smooth"));
}

}  // namespace
}  // namespace odeon::test
