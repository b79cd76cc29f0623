#include "tests/support.h"

namespace odeon::test {
namespace {

class FunctionLoss : public Loss {
 public:
  explicit FunctionLoss(std::function<Tensor()> function) : function_(std::move(function)) {}
  Tensor value() override { return function_(); }

 private:
  std::function<Tensor()> function_;
};

struct Minimum {
  std::vector<double> point;
  TrainingResult result;
};

Minimum minimise(const std::function<Tensor(const Tensor&)>& function, const Numbers& start,
                 const std::shared_ptr<const Optimizer>& optimizer) {
  const auto x = to_tensor(start).clone().requires_grad_();
  const auto loss = [&] {
    return std::make_shared<FunctionLoss>([&] { return function(x).sum(); });
  };
  auto result = run_training({.variables = {x}, .stages = {{loss, optimizer}}});
  return {to_vector(x), std::move(result)};
}

Tensor rosenbrock(const Tensor& x) {
  return (1 - x[0]).square() + 100 * (x[1] - x[0].square()).square();
}

TEST(Lbfgs, BacksAwayFromNan) {
  // Near a minimum of value -1, the loss resolves x to the root of the rounding error.
  EXPECT_NEAR(
      minimise([](const Tensor& x) { return x - 2 * x.sqrt(); }, {100}, make_lbfgs()).point[0], 1,
      1e-7);
}

TEST(Lbfgs, SolvesRosenbrockAtAnyScaleAndSaysWhyItStopped) {
  for (const double scale : {1e-12, 1.0, 1e12}) {
    const auto [point, result] =
        minimise([&](const Tensor& x) { return scale * rosenbrock(x); }, {-1.2, 1}, make_lbfgs());
    EXPECT_THAT(point, Pointwise(DoubleNear(1e-9), {1, 1}));
    EXPECT_THAT(result.stop_reason, testing::AnyOf("converged", "no_progress"));
    EXPECT_LT(result.iterations, 80);
  }
}

TEST(Adam, FirstStepsFollowThePublishedRule) {
  const auto square = [](const Tensor& x) { return 1e-14 * x.square(); };
  EXPECT_NEAR(minimise(square, {1}, make_adam({.iterations = 1, .learning_rate = 0.1})).point[0],
              0.9, 1e-8);
  const double second = 0.9 - 0.1 * ((0.09 * 2 + 0.1 * 1.8) / 0.19) /
                                  std::sqrt((0.999e-3 * 4 + 1e-3 * 3.24) / (1 - 0.999 * 0.999));
  EXPECT_NEAR(minimise(square, {1}, make_adam({.iterations = 2, .learning_rate = 0.1})).point[0],
              second, 1e-8);
}

TEST(Adam, TakesBackAStepIntoNan) {
  EXPECT_NEAR(minimise([](const Tensor& x) { return x - 2 * x.sqrt(); }, {3},
                       make_adam({.iterations = 3000, .learning_rate = 4}))
                  .point[0],
              1, 1e-3);
}

TEST(Training, CannotStartFromNan) {
  EXPECT_THAT(
      error_of([] { minimise([](const Tensor& x) { return x.sqrt(); }, {-1}, make_adam()); }),
      HasSubstr("training cannot start"));
}

}  // namespace
}  // namespace odeon::test
