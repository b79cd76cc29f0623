#include "odeon/core/compile/scan.h"
#include "odeon/core/compile/tracer.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

using ColumnRates = std::function<Tensor(const Tensor&)>;

/// What a kernel for Euler steps from `start` throws.
std::string error_of_euler_kernel(const ColumnRates& rates, const std::vector<double>& start,
                                  double h, Precision precision, bool with_gradient = false) {
  const auto initial = to_tensor(start, {1, -1}).requires_grad_(with_gradient);
  const Step step{[=](const StepInputs& in) { return in.carry + h * rates(in.carry); },
                  {.carry = initial.size(1)}};
  const auto none = at::empty({1, 0}, at::kDouble);
  return error_of([&] {
    Scan(step, {Backend::Fused, precision}).run(initial, none, single_steps(none, none));
  });
}

/// y' = -y, except that a kernel's second column decays a third too fast.
Tensor mistraced_decay(const Tensor& y) {
  const double rate = compile::Tracer::active() != nullptr ? 4.0 / 3 : 1;
  return -at::stack({y.select(1, 0), rate * y.select(1, 1)}, 1);
}

TEST(KernelCheck, CatchesAWrongRateInShortFloat32Steps) {
  for (const bool with_gradient : {false, true}) {
    EXPECT_THAT(
        error_of_euler_kernel(mistraced_decay, {1, 2}, 1e-3, Precision::Float32, with_gradient),
        HasSubstr("change column 1"));
  }
}

TEST(KernelCheck, CatchesAWrongRateWhoseChangeIsBelowFloat32Rounding) {
  EXPECT_THAT(error_of_euler_kernel(mistraced_decay, {1, 2}, 1e-8, Precision::Float32),
              HasSubstr("change column 1"));
}

TEST(KernelCheck, CatchesAWrongRateInASmallColumnBesideALargeOne) {
  for (const auto precision : {Precision::Float32, Precision::Float64}) {
    EXPECT_THAT(error_of_euler_kernel(mistraced_decay, {1e9, 1e-9}, 1e-3, precision),
                HasSubstr("change column 1"));
  }
}

TEST(KernelCheck, AcceptsARightRateAtAnyStepAndSize) {
  const ColumnRates decay = [](const Tensor& y) { return -y / 3; };
  for (const auto precision : {Precision::Float32, Precision::Float64}) {
    for (const double h : {1.0, 1e-5, 1e-8, 1e-14})
      EXPECT_EQ(error_of_euler_kernel(decay, {1e9, 1.0 / 3, 1e-9, 0}, h, precision), "no error")
          << h;
  }
}

TEST(KernelCheck, AcceptsARateThatIsOnlyRoundingErrorAtAnEquilibrium) {
  const ColumnRates swing = [](const Tensor& y) {
    return at::stack({y.select(1, 1), 1e5 * (0.8 - 2.1 * y.select(1, 0).sin())}, 1);
  };
  for (const auto precision : {Precision::Float32, Precision::Float64}) {
    for (const double speed : {0.0, 1e-17})
      EXPECT_EQ(error_of_euler_kernel(swing, {std::asin(0.8 / 2.1), speed}, 0.1, precision),
                "no error");
  }
}

}  // namespace
}  // namespace odeon::test
