#include <torch/csrc/autograd/autograd.h>

#include <cstdlib>

#include "odeon/core/compile/kernel_cache.h"
#include "odeon/core/compile/trace.h"
#include "odeon/core/files.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

using RowFunction = std::function<Tensor(const Tensor&)>;

Step step_of(const RowFunction& function) {
  return {[=](const StepInputs& in) { return function(in.carry); }, {.carry = 3}};
}

Tensor run_once(const RowFunction& function, const Tensor& x, const Execution& execution) {
  const auto none = at::empty({x.size(0), 0}, at::kDouble);
  return Scan(step_of(function), execution).run(x, none, single_steps(none, none));
}

Tensor sample_rows() { return 0.1 + 0.8 * at::rand({19, 3}, make_generator(0, 0), at::kDouble); }

void expect_same_as_torch(const RowFunction& function, const Tensor& x) {
  x.requires_grad_();
  const auto expected = function(x);
  const auto found = run_once(function, x, {Backend::Fused});
  for (int64_t i = 0; i < expected.size(1); ++i) {
    const auto slope = [&](const Tensor& y) {
      return torch::autograd::grad({y.select(1, i).sum()}, {x}, {}, true)[0];
    };
    EXPECT_LT(difference(found.select(1, i), expected.select(1, i)), 1e-14) << "column " << i;
    EXPECT_LT(difference(slope(found), slope(expected)), 1e-13) << "column " << i;
  }
}

TEST(Compiler, ElementwiseOperationsMatchTorchInValueAndGradient) {
  expect_same_as_torch(
      [](const Tensor& x) {
        const auto a = x.select(1, 0);
        const auto b = x.select(1, 1);
        const auto d = a - b;
        return at::stack({at::add(a, b, 2),
                          at::sub(a, b, 3),
                          at::rsub(a, 2),
                          a * b,
                          a / b,
                          -a,
                          a.reciprocal(),
                          d.abs(),
                          d.sign(),
                          (9 * d).floor(),
                          (9 * d).ceil(),
                          at::remainder(9 * d, b),
                          at::remainder(9 * d, -b),
                          a.pow(b),
                          d.pow(3),
                          a.pow(-2),
                          a.pow(0.5),
                          at::pow(2, a),
                          d.square(),
                          a.sqrt(),
                          a.rsqrt(),
                          a.exp(),
                          a.expm1(),
                          a.log(),
                          a.log10(),
                          a.log1p(),
                          (50 * a).sin(),
                          (50 * a).cos(),
                          a.tan(),
                          a.asin(),
                          a.acos(),
                          a.atan(),
                          at::atan2(d, a),
                          a.sinh(),
                          a.cosh(),
                          d.tanh(),
                          (40 * d).tanh(),
                          (1e-9 * d).tanh() * 1e9,
                          (2000 * d).sigmoid(),
                          d.erf(),
                          d.relu(),
                          at::silu(d),
                          at::gelu(d),
                          at::softplus(60 * d),
                          at::minimum(a, b),
                          at::maximum(a, b),
                          at::max(a, a),
                          a.clamp(0.3, 0.6),
                          a.clamp_min(b),
                          a.clamp_max(0.5),
                          at::where((a < b) & ~(a >= 0.5), a, b),
                          at::where((a > b) | (a <= 0.2), 2, b),
                          a.masked_fill(a != b, 3),
                          (a == b) * a,
                          ((a < 2) + (b < 2)) * a,
                          a.detach() * b,
                          1 - a,
                          2 / b,
                          (a + b).mul_(3)},
                         1);
      },
      sample_rows());
}

TEST(Compiler, IndexingSumsAndSmallProductsMatchTorch) {
  expect_same_as_torch(
      [](const Tensor& x) {
        const auto matrix = at::arange(9, at::kDouble).view({3, 3});
        const auto pairs = (x.unsqueeze(2) - x.unsqueeze(1)).sin();
        return at::cat(
            {x.flip(1), x.roll(1, 1), x.diff(1, 1), x.index_select(1, to_indices({2, 0})),
             x.sum(1, true), x.mean(1, true), x.prod(1, true), at::matmul(x, matrix),
             at::matmul(x, matrix[1]).unsqueeze(1), at::linear(x, matrix, matrix[0]),
             (pairs * matrix).sum(-1), at::bmm(pairs, x.unsqueeze(2)).squeeze(2),
             pairs.transpose(1, 2).flatten(1), x.unbind(1)[1].unsqueeze(1), x.chunk(3, 1)[2],
             x + at::ones_like(x)},
            1);
      },
      sample_rows());
}

TEST(Compiler, Float32TanhIsGoodToRounding) {
  const auto x = at::linspace(-12, 12, 3000, at::kDouble).view({-1, 3});
  const auto found =
      run_once([](const Tensor& y) { return y.tanh(); }, x, {Backend::Fused, Precision::Float32});
  EXPECT_LT((found / x.tanh() - 1).abs().max().item<double>(), 5e-7);
  EXPECT_TRUE(run_once([](const Tensor& y) { return y.tanh(); }, x * NAN,
                       {Backend::Fused, Precision::Float32})
                  .isnan()
                  .all()
                  .item<bool>());
}

TEST(Compiler, WhatCannotBeTracedIsRefusedWithItsCause) {
  const auto cause = [](const RowFunction& function) {
    return error_of([&] { compile::trace(step_of(function)); });
  };
  EXPECT_THAT(cause([](const Tensor& x) { return x * x[0][0].item<double>(); }),
              HasSubstr("reads or branches"));
  EXPECT_THAT(cause([](const Tensor& x) { return (x > 0).all().item<bool>() ? x : -x; }),
              HasSubstr("reads or branches"));
  EXPECT_THAT(cause([](const Tensor& x) { return x * *x.const_data_ptr<double>(); }),
              HasSubstr("memory"));
  EXPECT_THAT(cause([](const Tensor& x) { return x + at::randn({1}); }), HasSubstr("random"));
  EXPECT_THAT(cause([](const Tensor& x) { return x - x.mean(0); }), HasSubstr("mixes nodes"));
  EXPECT_THAT(cause([](const Tensor& x) { return x - x[-1]; }), HasSubstr("mixes nodes"));
  EXPECT_THAT(cause([](const Tensor& x) { return x.roll(1, 0); }), HasSubstr("mixes nodes"));
  EXPECT_THAT(cause([](const Tensor& x) { return x / x.size(0); }), HasSubstr("their number"));
  EXPECT_THAT(cause([calls = 0](const Tensor& x) mutable { return x * ++calls; }),
              HasSubstr("call to call"));
  EXPECT_THAT(cause([](const Tensor& x) { return x.mul_(2); }), HasSubstr("in place"));
  EXPECT_THAT(cause([](const Tensor& x) { return x.lgamma(); }),
              HasSubstr("lacks the operation 'lgamma'"));
  EXPECT_THAT(cause([](const Tensor& x) {
                auto twice = 2 * x;
                const auto view = twice.view_as(x);
                return twice.add_(1) + view;
              }),
              HasSubstr("in place"));
  const auto hidden = at::ones({1}).requires_grad_();
  EXPECT_THAT(cause([&](const Tensor& x) { return x * hidden; }), HasSubstr("trainable tensor"));
}

TEST(Compiler, FallsBackToEagerWithOneWarningUnlessFusedIsDemanded) {
  const RowFunction function = [](const Tensor& x) { return x.lgamma(); };
  const Execution execution;
  testing::internal::CaptureStderr();
  for (int i = 0; i < 2; ++i)
    EXPECT_TRUE(run_once(function, sample_rows(), execution).equal(sample_rows().lgamma()));
  const auto printed = testing::internal::GetCapturedStderr();
  EXPECT_THAT(printed, HasSubstr("lgamma"));
  EXPECT_EQ(std::ranges::count(printed, '\n'), 1);
  EXPECT_FALSE(execution.is_fused());
  EXPECT_THAT(error_of([&] { run_once(function, sample_rows(), {Backend::Fused}); }),
              HasSubstr("cannot be compiled"));
}

/// Sets an environment variable for as long as it lives.
class Environment {
 public:
  Environment(const char* name, const std::string& value)
      : name_(name), before_(c10::utils::get_env(name)) {
    setenv(name, value.c_str(), 1);
  }
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  ~Environment() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

TEST(Compiler, MissingHostCompilerIsNamed) {
  const Environment compiler("ODEON_CXX", "/nowhere/c++");
  EXPECT_THAT(error_of([] {
                run_once([](const Tensor& x) { return x; }, sample_rows(), {Backend::Fused});
              }),
              HasSubstr("'/nowhere/c++' cannot be run"));
}

TEST(Compiler, CacheIsReusedAndRepaired) {
  const Folder folder;
  const Environment cache("ODEON_CACHE", folder / "kernels");
  const auto doubles = [] {
    return run_once([](const Tensor& x) { return 2 * x; }, sample_rows(), {Backend::Fused})
        .equal(2 * sample_rows());
  };
  ASSERT_TRUE(doubles());
  const auto library =
      fs::path(fs::directory_iterator(folder / "kernels")->path()).replace_extension(".so");
  const auto built = fs::last_write_time(library);
  EXPECT_TRUE(doubles());
  EXPECT_EQ(fs::last_write_time(library), built);
  fs::resize_file(library, 5000);
  EXPECT_TRUE(doubles());
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "kernels"), {}), 2);
}

TEST(Compiler, SecondDerivativeCountsAWeightThatAlsoMadeTheInputOnce) {
  const auto weight = at::full({1}, 1.5, at::kDouble).requires_grad_();
  const auto none = at::empty({1, 0}, at::kDouble);
  const Scan scan(
      {[&](const StepInputs& in) { return in.carry * weight.square(); }, {.carry = 1}, {weight}},
      {Backend::Fused});
  const auto cube = scan.run(weight.view({1, 1}), none, single_steps(none, none)).sum();
  const auto first = torch::autograd::grad({cube}, {weight}, {}, true, true)[0];
  EXPECT_NEAR(first.item<double>(), 3 * 1.5 * 1.5, 1e-14);
  EXPECT_NEAR(torch::autograd::grad({first.sum()}, {weight})[0].item<double>(), 6 * 1.5, 1e-14);
}

}  // namespace
}  // namespace odeon::test
