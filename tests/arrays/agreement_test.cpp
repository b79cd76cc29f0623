#include "tests/agreement.h"

#include <fmt/ranges.h>
#include <torch/csrc/autograd/autograd.h>

#include <random>

#include "odeon/core/compile/arrays/emit_arrays.h"
#include "odeon/core/solve/solve.h"

namespace odeon::test {
namespace {

/// Random but tame physics on vectors of one length.
class RandomArrays {
 public:
  RandomArrays(int seed, int length) : random_(seed), length_(length) {}

  std::string yaml(bool is_stiff, bool is_algebraic) {
    // A sum over all elements fills the Jacobian, which is too slow to factor for a long vector.
    may_couple_all_ = length_ <= 100 || (!is_stiff && !is_algebraic);
    const auto first = formula(is_stiff || is_algebraic ? 2 : 3);
    auto text = fmt::format(
        "physics:\n  nodes: {}\n  equations:\n    u: '{} + a * n + {}'\n    s: 'b * mean(u * {}) - "
        "s'\n",
        pick<int>({1, 2, 3}), first, is_algebraic ? "z" : "0", formula(1));
    if (is_algebraic)
      text += fmt::format("  algebraic: {{z: '3 * z + tanh(roll(z, 1)) - a * {}'}}\n", formula(1));
    text += fmt::format(
        "  states: {{u: {{expr: 'a * sin(5 * x + node)'}}, s: {{fit: 0.3}}{}}}\n"
        "  parameters:\n    x: {{expr: 'linspace(0.1, 1, {})'}}\n    a: {{fit: 0.7, min: 0}}\n"
        "    b: {{fit: -0.4, per_node: true}}\n    w: {{steps: [[0, 1], [0.23, -0.5]]}}\n"
        "    n: {{network: {{inputs: [{}], each: true, hidden: [{}], activation: {}, output_gain: "
        "1}}}}\n"
        "  outputs: {{v: '{} * u'}}\ntime: {{end: 0.4, output: 0.2}}\n"
        "data: {{simulate: {{noise: 0.3}}, observe: [s, {}]}}\n",
        is_algebraic ? ", z: {expr: '0 * x'}" : "", length_,
        pick<std::string>({"u", "u, t", "u, x, s"}), pick<std::string>({"3", "5, 9", "16, 1, 2"}),
        pick<std::string>({"tanh", "softplus", "gelu"}), formula(1), pick<std::string>({"u", "v"}));
    return text + fmt::format("solver: {{method: {}, step: 0.1}}\n",
                              is_stiff ? pick<std::string>({"rodas4", "rodas5p"})
                                       : pick<std::string>({"heun", "rk4"}));
  }

 private:
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  /// Its value is a vector.
  std::string formula(int depth) {
    if (depth == 0) return pick<std::string>({"u", "u", "x", "(s * x)", "(w * u + t)", "(b + u)"});
    std::vector<std::string> shapes{"({} + {})",
                                    "tanh({} * {})",
                                    "({} / (2 + sin({})))",
                                    "max({}, {} + 0.0123)",
                                    "(roll({}, 2) - roll({}, -1))",
                                    "diff(concat(a, {} * {}))",
                                    "(concat({}, 1)[1:] * ({})[-1])",
                                    "(({})[::-1] * where(x < 0.4, {}, 0.5))"};
    if (may_couple_all_) {
      shapes.insert(shapes.end(),
                    {"({} - mean({}))", "({} * max({} + x))", "({} * tanh({} @ x / 50))"});
    }
    const auto shape = pick(shapes);
    const auto first = formula(depth - 1);
    return fmt::format(fmt::runtime(shape), first, formula(static_cast<int>(random_() % depth)));
  }

  std::mt19937 random_;
  int length_;
  bool may_couple_all_ = true;
};

constexpr std::array kRandomLengths{1, 2, 7, 33, 64, 100, 257, 1001, 5000};

class RandomArrayModel : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, RandomArrayModel, testing::Range<int>(0, kRandomLengths.size()));

TEST_P(RandomArrayModel, ExplicitStepsAgreeWithEager) {
  const int length = kRandomLengths.at(GetParam());
  expect_agreement(RandomArrays(GetParam(), length).yaml(false, false), true);
}

TEST_P(RandomArrayModel, StiffOrAlgebraicStepsAgreeWithEager) {
  const int kind = GetParam() % 3;
  const int length = kRandomLengths.at(GetParam());
  expect_agreement(RandomArrays(100 + GetParam(), length).yaml(kind != 1, kind != 2), true);
}

std::string source_of_stencil(int64_t cells) {
  const Step step{[](const StepInputs& in) {
                    const auto& u = in.carry;
                    return u + (u.roll(1, 1) - u.mean(1, true)).tanh() * at::arange(u.size(1));
                  },
                  {.carry = cells}};
  const auto traced = compile::trace(step);
  const compile::KernelPlan plan(traced, step.columns, compile::DerivativeMode::Reverse);
  const auto shape = compile::choose_shape(compile::Variant::Gradient, false, 1, traced);
  compile::ArrayData data;
  return compile::emit_array_kernel(plan, {plan, shape}, nullptr, data);
}

TEST(ArrayKernel, HasAsManyLinesForAnyLength) {
  EXPECT_EQ(std::ranges::count(source_of_stencil(200), '\n'),
            std::ranges::count(source_of_stencil(50'000), '\n'));
}

TEST(Compiling, IsSparedWhileALongStepIsTakenOnlyAFewTimes) {
  const auto long_formula = [](const StepInputs& in) {
    auto y = in.carry;
    for (int i = 0; i < 2500; ++i) y = (y + 1).sin();
    return y;
  };
  const Execution execution;
  const auto start = at::ones({1, 1}, at::kDouble);
  const auto none = start.narrow(1, 0, 0);
  const auto found =
      Scan({long_formula, {.carry = 1}}, execution).run(start, none, single_steps(none, none));
  EXPECT_TRUE(found.equal(long_formula({start})));
  EXPECT_EQ(execution.backend_name(), "partly eager");
}

TEST(ArrayKernel, SolvesAMatrixEquationLikeItsExponential) {
  const auto generator = make_generator(3, 0);
  const auto matrix = (at::randn({60, 60}, generator, at::kDouble) / 8).requires_grad_();
  const auto start = at::randn({3, 60}, generator, at::kDouble);
  const auto product = [](const Tensor&, const Tensor& y, const std::vector<Tensor>& args) {
    return at::bmm(args[0].view({-1, 60, 60}), y.unsqueeze(2)).squeeze(2);
  };
  const auto exact = start.mm(at::matrix_exp(matrix).t());
  const auto expected = torch::autograd::grad({exact.square().sum()}, {matrix})[0];
  for (const auto* method : {"tsit5", "rodas5p"}) {
    const auto found = solve(product, start, at::arange(2, at::kDouble), {matrix.flatten()},
                             {.solver = {.method = method}, .execution = {Backend::Fused}})[1];
    EXPECT_LT(difference(found, exact), 1e-8) << method;
    EXPECT_LT(difference(torch::autograd::grad({found.square().sum()}, {matrix})[0], expected),
              1e-7);
  }
}

TEST(ArrayKernel, PhysicsThatReadsAnotherRowIsRefusedAtAnySize) {
  const auto mixing = [](const Tensor&, const Tensor& y, const std::vector<Tensor>&) {
    return y[-1] - y;
  };
  for (const int64_t states : {2, 500}) {
    const auto run = [&] {
      solve(mixing, at::ones({3, states}, at::kDouble), at::arange(2, at::kDouble), {},
            {.execution = {Backend::Fused}});
    };
    EXPECT_THAT(error_of(run), HasSubstr("mixes nodes"));
  }
}

TEST(ArrayKernel, EdgesOfAGraphAddUpAtTheirNodes) {
  const int64_t count = 200;
  const auto from = at::arange(count) * 7 % count;
  const auto to = at::arange(count) * at::arange(count) % count;
  const auto flows = [&](const Tensor&, const Tensor& y, const std::vector<Tensor>&) {
    const auto flow = y.index_select(1, from) - y.index_select(1, to);
    return at::zeros_like(y).index_add(1, to, flow).index_add(1, from, flow, -1);
  };
  const auto start = at::arange(count, at::kDouble).sin().unsqueeze(0);
  const auto exact = start.mm(at::matrix_exp(flows({}, at::eye(count, at::kDouble), {})));
  EXPECT_LT(difference(solve(flows, start, at::arange(2, at::kDouble), {},
                             {.execution = {Backend::Fused}})[1],
                       exact),
            1e-8);
}

TEST(ArrayKernel, HundredsOfSeparateEquationsFollowTheirClosedForm) {
  // A chain of equal decays passes a Poisson distribution along.
  std::string equations = "y0: -y0";
  std::string states = "y0: 1";
  for (int i = 1; i < 400; ++i) {
    equations += fmt::format(", y{0}: y{1} - y{0}", i, i - 1);
    states += fmt::format(", y{}: 0", i);
  }
  const auto found = Study(fmt::format("physics: {{equations: {{{}}}, states: {{{}}}}}\n"
                                       "time: {{end: 30, output: [30]}}",
                                       equations, states))
                         .solve();
  for (int i = 0; i < 400; ++i)
    EXPECT_NEAR(found[i], std::exp(i * std::log(30.0) - 30 - std::lgamma(i + 1)), 1e-9);
}

TEST(ArrayKernel, EachElementOfALongVectorHasItsOwnLimitAndThreshold) {
  const Study study(R"yaml(
physics:
  equations: {u: -x, v: "where(v < 0.5, x, 2 * x)"}
  states: {u: {expr: 1 + 0 * x}, v: {expr: 0 * x}}
  parameters: {x: {expr: "linspace(0.1, 2, 300)"}}
  limits: {u: {min: 0}}
time: {end: 1, output: [1]})yaml");
  const auto x = at::linspace(0.1, 2, 300, at::kDouble);
  const auto exact = at::cat({(1 - x).clamp_min(0), at::where(x < 0.5, x, 2 * x - 0.5)});
  EXPECT_LT(difference(to_tensor(study.solve()), exact), 1e-10);
}

}  // namespace
}  // namespace odeon::test
