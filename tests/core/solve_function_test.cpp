#include <torch/csrc/autograd/autograd.h>

#include "odeon/core/solve/solve.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

using Arguments = const std::vector<Tensor>&;

Tensor variable_of(const Numbers& values, at::IntArrayRef shape = {-1}) {
  return to_tensor(values, shape).requires_grad_();
}

class SolveFunction : public OnEachBackend {
 protected:
  static SolveOptions options() { return {.execution = {GetParam()}}; }
};
INSTANTIATE_TEST_SUITE_P(, SolveFunction, testing::Values(Backend::Fused, Backend::Eager),
                         backend_name);

TEST_P(SolveFunction, GradientsReachTheStartTheTimesAndTheArguments) {
  const auto y0 = variable_of({1, 2, 3, 4}, {2, 2});
  const auto rates = variable_of({0.5, 1.5}, {2, 1});
  const auto times = variable_of({0.25, 1, 1, 2});
  const auto found =
      solve([](const Tensor& t, const Tensor& y, Arguments args) { return -args[0] * t * y; }, y0,
            times, {rates}, options());
  const auto exact =
      y0 * (-rates * (times.square() - times[0].square()).view({-1, 1, 1}) / 2).exp();
  EXPECT_LT(difference(found, exact), 1e-8);
  const auto gradients = [&](const Tensor& y) {
    return torch::autograd::grad({y.sin().sum()}, {y0, rates, times});
  };
  const auto expected = gradients(exact);
  for (size_t i = 0; const auto& gradient : gradients(found))
    EXPECT_LT(difference(gradient, expected[i++]), 1e-7);
}

TEST_P(SolveFunction, GradientsReachEverySampleOfAnInput) {
  const auto f = [](const Tensor&, const Tensor&, Arguments args) { return args[0]; };
  const auto values = variable_of({0, 1, 3, 7});
  const auto weights = [&](bool hold) {
    const auto y = solve(f, at::zeros({1}), to_tensor(Numbers{0, 3}),
                         {Samples{to_tensor(Numbers{0, 1, 2, 4}), values, hold}}, options());
    EXPECT_EQ(y.scalar_type(), at::kFloat);
    return to_vector(torch::autograd::grad({y[1][0]}, {values})[0]);
  };
  EXPECT_THAT(weights(false), Pointwise(DoubleNear(1e-12), {0.5, 1.0, 1.25, 0.25}));
  EXPECT_THAT(weights(true), Pointwise(DoubleNear(1e-12), {1.0, 1.0, 1.0, 0.0}));
}

TEST_P(SolveFunction, ThresholdOfAnInputMovesWithItsSamples) {
  // u passes 0.6 at t = 0.6 / u1, so y(1) = 1 - 0.6 / u1.
  const auto values = variable_of({0, 2});
  const auto y = solve([](const Tensor&, const Tensor&, Arguments args) { return args[0] > 0.6; },
                       at::zeros({1}, at::kDouble), at::arange(2), {Samples{at::arange(2), values}},
                       options());
  EXPECT_NEAR(y[1].item<double>(), 0.7, 1e-12);
  EXPECT_NEAR(torch::autograd::grad({y[1][0]}, {values})[0][1].item<double>(), 0.15, 1e-10);
}

TEST_P(SolveFunction, DeclaredWeightsMayChangeBetweenCalls) {
  const auto weight = variable_of({-1}, {1, 1});
  FunctionSolver solver(
      [&](const Tensor&, const Tensor& y, Arguments) { return at::linear(y, weight); },
      {.execution = {GetParam()}, .parameters = {weight}});
  for (const double rate : {-1.0, 0.5}) {
    weight.detach().fill_(rate);
    const auto end = solver(at::ones({1}, at::kDouble), to_tensor(Numbers{0, 2}))[1][0];
    EXPECT_NEAR(torch::autograd::grad({end}, {weight})[0].item<double>(), 2 * std::exp(2 * rate),
                1e-7);
  }
}

TEST(SolveAnyFunction, UndeclaredWeightAndUnknownOperationRunEagerlyAndAreRight) {
  const auto weight = variable_of({3});
  testing::internal::CaptureStderr();
  const auto end =
      solve([&](const Tensor&, const Tensor& y, Arguments) { return weight.lgamma() * y; },
            at::ones({1}, at::kDouble), to_tensor(Numbers{0, 1}))[1][0];
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("eagerly"));
  // y(1) = Gamma(3).
  EXPECT_NEAR(torch::autograd::grad({end}, {weight})[0].item<double>(),
              2 * weight.digamma().item<double>(), 1e-7);
}

TEST(SolveAnyFunction, BadArgumentsAndFailuresAreNamed) {
  const auto error = [](const Tensor& y0, const Numbers& times,
                        const std::vector<Argument>& args = {}) {
    return error_of([&] {
      solve([](const Tensor&, const Tensor& y, Arguments) { return y * y; }, y0, to_tensor(times),
            args);
    });
  };
  const auto y0 = to_tensor(Numbers{0.1, 1}, {2, 1});
  EXPECT_THAT(error(y0, {0, 2}), HasSubstr("row 1 failed at t = 1"));
  EXPECT_THAT(error(y0, {1, 0}), HasSubstr("times must ascend"));
  EXPECT_THAT(error(y0, {0, 1}, {at::ones({3, 1})}), HasSubstr("args[0] must be"));
  EXPECT_THAT(error(y0, {0, 2}, {Samples{at::arange(2), at::ones({2})}}),
              HasSubstr("is needed from 0 to 2"));
}

}  // namespace
}  // namespace odeon::test
