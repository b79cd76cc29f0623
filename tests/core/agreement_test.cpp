#include <ATen/Parallel.h>
#include <fmt/ranges.h>
#include <torch/csrc/autograd/autograd.h>

#include <random>

#include "odeon/core/files.h"
#include "tests/agreement.h"
#include "tests/gpu/pretend_gpu.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

/// Random but tame physics: every formula stays finite for any states.
class RandomPhysics {
 public:
  explicit RandomPhysics(int seed) : random_(seed) {}

  std::string yaml(bool pinn) {
    const auto nodes = pinn ? 1 : pick<int>({1, 2, 3, 4, 5, 7, 16, 19, 35});
    const std::vector<std::string> known{"x", "y", "t", "a", "b", "u", "node"};
    auto all = known;
    all.insert(all.end(), {"n[0]", "n[0]"});
    const auto inputs = std::span(known).first(1 + random_() % known.size());
    // A step's code, and so its time to compile, grows with the stages times the formulas.
    const auto [method, depth] = pick<std::pair<std::string, int>>(
        {{"euler", 4}, {"heun", 3}, {"rk4", 2}, {"rk4", 2}, {"tsit5", 1}, {"rodas4", 1}});
    auto text = fmt::format(
        "physics:\n  nodes: {}\n  equations:\n    x: '{} + a * n[0]'\n    y: '{} + b * u * "
        "sum(n)'\n",
        nodes, formula(all, depth), formula(all, depth));
    text +=
        "  states: {x: {fit: 0.3}, y: {expr: '0.1 * node - a'}}\n  parameters:\n    a: {fit: 0.7, "
        "min: 0}\n    b: {fit: -0.4, per_node: true}\n"
        "    u: {steps: [[0, 1], [0.23, -0.5]]}\n";
    text += fmt::format("    n: {{network: {{inputs: [{}], size: {}, {}}}}}\n",
                        fmt::join(inputs, ", "), pick<int>({1, 2, 6}), layers());
    text += fmt::format(
        "  outputs: {{z: '{}'}}\ntime: {{end: 0.6, output: 0.2}}\ndata: {{simulate: {{noise: "
        "0.3}}, observe: [x, z]}}\n",
        formula(all, 2));
    text += fmt::format("solver: {{method: {}, step: 0.1}}\n", method);
    return pinn ? text + fmt::format(
                             "train: {{method: pinn, windows: 1, points: 21, initial: {}, network: "
                             "{{{}}}}}",
                             pick<std::string>({"exact", "soft"}), layers())
                : text;
  }

 private:
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  std::string layers() {
    std::vector<int> widths(random_() % 4);
    for (auto& width : widths) width = pick<int>({1, 3, 5, 8, 13, 16, 24, 33});
    return fmt::format(
        "hidden: [{}], activation: {}, output_gain: 1", fmt::join(widths, ", "),
        pick<std::string>({"tanh", "tanh", "sin", "sigmoid", "softplus", "silu", "gelu"}));
  }

  std::string formula(const std::vector<std::string>& names, int depth) {
    if (depth == 0)
      return random_() % 5 == 0 ? fmt::format("({} / 7)", 1 + random_() % 9) : pick(names);
    const auto shape = pick<std::string>(
        {"({} + {})", "({} - {})", "tanh({} * {})", "{} / (2 + sin({}))", "max({}, {} + 0.0123)",
         "where({} < 0.2123, {}, 0.5)", "sqrt(1 + ({})^2) * cos({})", "exp(-({})^2) * {}",
         "atan2({}, 2 + abs({}))", "log(2 + sigmoid({}))^tanh({})"});
    const auto first = formula(names, depth - 1);
    return fmt::format(fmt::runtime(shape), first,
                       formula(names, static_cast<int>(random_() % depth)));
  }

  std::mt19937 random_;
};

class RandomModel : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, RandomModel, testing::Range(0, 16));

TEST_P(RandomModel, FusedAgreesWithEager) {
  expect_agreement(RandomPhysics(GetParam()).yaml(GetParam() % 4 == 3), true);
}

TEST_P(RandomModel, GpuAgreesWithEager) {
  expect_agreement(RandomPhysics(GetParam()).yaml(GetParam() % 4 == 3), true, test_gpu());
}

TEST(Agreement, GpuBlocksWithUnequalStepsAndWideLayers) {
  for (const auto* hidden : {"[16, 16]", "[40, 50]", "[70, 66]"}) {
    expect_agreement(
        fmt::format(
            "physics:\n  nodes: 150\n  equations: {{y: (t > node / 200) - k * y}}\n  states: {{y: "
            "{{fit: 1, per_node: true}}}}\n"
            "  parameters: {{k: {{fit: 0.3}}}}\n  residual: {{y: {{network: {{inputs: [t, y], "
            "hidden: {}, output_gain: 1}}}}}}\n"
            "time: {{end: 1, output: 0.5}}\nsolver: {{step: 0.2}}\ndata: {{simulate: {{}}}}",
            hidden),
        hidden[1] == '1', test_gpu());
  }
}

TEST(Agreement, BatteryExample) {
  expect_agreement(read_file(source_file("examples/battery_paper.yaml")), true);
}

TEST(Agreement, SwingExample) {
  expect_agreement(read_file(source_file("examples/swing_classic.yaml")), false);
}

const std::string kLongUde = R"(
physics:
  nodes: 203
  equations: {y: sin(t + node) - k * y}
  states: {y: {fit: 1, per_node: true}}
  parameters: {k: {fit: 0.3}}
  residual: {y: {network: {inputs: [t, y], output_gain: 1}}}
time: {end: 30, output: 1}
solver: {step: 0.05}
data: {simulate: {}})";

TEST(Agreement, ProblemTooLargeToKeepItsTapeIsRecomputedExactly) {
  expect_agreement(kLongUde, false);
}

TEST(Agreement, LossThatIsAskedForOutrightHasTheGradientOfAutograd) {
  const Study study(kLongUde);
  const auto& data = study.problem.observations;
  const SquaredLoss loss{data.values + 1, data.values.cos()};
  const auto solver = study.model->as<Ude>()->solver(data.timeline, study.execution);
  const auto fitted = study.model->fitted(*data.timeline);
  const auto gradient = [&](const Tensor& value) {
    return torch::autograd::grad({value.sqrt()}, {fitted})[0];
  };
  EXPECT_LT(difference(gradient(solver->trial(fitted, loss, {}).loss),
                       gradient(loss(solver->solve(fitted).states))),
            1e-13);
}

TEST(Agreement, NodesThatShareTheirInputsInPartShareOnlyThatPartOfTheirTables) {
  for (const int alike : {1100, 100, 1}) {
    std::vector<int> phases;
    for (int node = 0; node < 1100; ++node) phases.push_back(node / alike);
    const auto yaml = fmt::format(
        "physics: {{nodes: 1100, equations: {{y: sin(t + p) - y + u}}, states: {{y: {{expr: node / "
        "1000}}}}, parameters: {{p: {{nodes: [{}]}}, u: {{steps: [[0, 0], [0.31, 1]]}}}}}}\n"
        "time: {{end: 1, output: 0.5}}\nsolver: {{step: 0.02}}",
        fmt::join(phases, ", "));
    EXPECT_THAT(Study(yaml).solve(),
                Pointwise(DoubleNear(1e-12), Study(yaml, Backend::Eager).solve()));
  }
}

TEST(Agreement, Float32FunctionsAreGoodToTheirLastPlaces) {
  const auto x = at::cat({at::linspace(-10, 10, 20'001), at::logspace(-30, 6, 2000)})
                     .to(at::kDouble)
                     .view({-1, 1});
  const auto all = [](const Tensor& y) { return at::cat({y.sin(), y.cos(), y.tanh()}, 1); };
  const auto none = x.narrow(1, 0, 0);
  const Scan scan({[&](const StepInputs& in) { return all(in.carry); }, {.carry = 1}},
                  {Backend::Fused, Precision::Float32});
  const auto errors = (scan.run(x, none, single_steps(none, none)) - all(x)).abs();
  EXPECT_LT((errors / at::where(x.abs() < 1, all(x).abs() + 1e-300, 1))
                .slice(0, 0, -100)
                .max()
                .item<double>(),
            5e-7);
  EXPECT_LT(errors.max().item<double>(), 1e-5);
}

TEST(Agreement, Float32IsCloseAndRepeatsBitForBit) {
  at::set_num_threads(2);
  const Study study(kLongUde);
  auto single = objective_of(study, {Backend::Fused, Precision::Float32});
  const auto gradient = single.evaluate(single.point(), true).gradient;
  EXPECT_TRUE(gradient.equal(single.evaluate(single.point(), true).gradient));
  // 2,400 evaluations in a row, each good to 1e-7.
  EXPECT_LT(
      difference(gradient,
                 objective_of(study, {Backend::Fused}).evaluate(single.point(), true).gradient),
      1e-4);
}

}  // namespace
}  // namespace odeon::test
