#include "tests/gpu/fleet.h"

namespace odeon::test {
namespace {

/// All but the map and the Brusselator, which train nothing.
std::vector<std::string> trained_examples() {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(source_file("examples"))) {
    if (entry.path().extension() == ".yaml" && entry.path().stem() != "swing_stability" &&
        entry.path().stem() != "brusselator")
      names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

/// Two steps of Adam on the first samples of the first episodes.
class GpuExample : public testing::TestWithParam<std::string> {
 protected:
  static Config with_long_steps(Config config) {
    if (!config.problem.solver.step) config.problem.solver.max_step = 1e9;
    return config;
  }

  GpuExample()
      : config_(with_long_steps(Config::load(source_file("examples/" + GetParam() + ".yaml")))),
        problem_(config_.make_problem({})) {
    if (!problem_.observations.empty()) {
      const auto whole = problem_.observations.timeline;
      problem_.observations = problem_.observations.select([&](int64_t episode, int64_t sample) {
        return episode < 3 && sample - whole->first_sample[episode] < 3;
      });
    }
    config_.train.optimizers = {make_adam({.iterations = 2})};
    config_.train.ensemble = 1;
    config_.train.target_rmse.reset();
    config_.train.pinn.points = 70;
  }

  double loss_after_training(const Execution& execution, const TrainingHooks& hooks = {}) {
    const auto model = make_models(problem_, config_.train)[0];
    const auto trained = train(*model, problem_, config_.train, execution, hooks);
    EXPECT_TRUE(model->device().is_cpu());
    return trained.training.history.back().loss;
  }

  Config config_;
  Problem problem_;
};
INSTANTIATE_TEST_SUITE_P(, GpuExample, testing::ValuesIn(trained_examples()),
                         [](const auto& example) { return example.param; });

TEST_P(GpuExample, TrainsAsOnTheCpuAndOnlyNumbersComeBack) {
  const bool has_windows = make_models(problem_, config_.train)[0]->as<WindowedPinn>() != nullptr;
  const double expected = loss_after_training({});
  // Rounding, which Adam's first steps magnify where a gradient is nearly zero.
  const double tolerance = config_.train.precision == Precision::Float32 ? 1e-3 : 1e-7;
  for (const auto backend : {Backend::Fused, Backend::Eager}) {
    const Execution execution{.backend = backend, .gpu = test_gpu()};
    IterationMeter meter;
    EXPECT_NEAR(loss_after_training(execution, meter.hooks()), expected,
                has_windows ? 1e-12 + tolerance * expected : tolerance * expected);
    EXPECT_EQ(execution.record->device_seconds.contains("cpu"), has_windows);
    for (const auto& iteration : meter.iterations) {
      // Eager steps that adapt learn which results each step gives, at one number a step.
      const int64_t most = backend == Backend::Eager ? 100 : 4;
      EXPECT_THAT(iteration.reads, testing::Each(testing::Le(most)));
    }
  }
}

}  // namespace
}  // namespace odeon::test
