#include <torch/csrc/autograd/autograd.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/normalization.h>

#include "odeon/apps/assessment.h"
#include "odeon/core/compile/graph.h"
#include "odeon/core/solve/solve.h"
#include "odeon/models/export/export.h"
#include "tests/gpu/fleet.h"

namespace odeon::test {
namespace {

const std::string kFixedSteps = "solver: {step: 0.25}\n";

Tensor number(double value) { return at::full({1}, value, at::kDouble); }

/// Gives the slope of y(1) along y0 = 1, with its warnings.
std::pair<double, std::string> slope_on_gpu(const Derivative& f, const Execution& execution,
                                            double expected_end) {
  const auto start = number(1).to(test_gpu().device).requires_grad_();
  testing::internal::CaptureStderr();
  const auto end = solve(f, start, to_tensor(Numbers{0, 1}), {}, {{.step = 0.05}, execution})[1];
  const auto warnings = testing::internal::GetCapturedStderr();
  EXPECT_EQ(end.device(), start.device());
  EXPECT_NEAR(end.item<double>(), expected_end, 1e-6);
  return {torch::autograd::grad({end.sum()}, {start})[0].item<double>(), warnings};
}

TEST(GpuEager, EveryOptimiserAndSolverTakesTheStepsOfTheCpu) {
  for (const auto* rest :
       {"solver: {step: 0.5}\ntrain: {optimizers: [adam: {iterations: 3, batch: 2}, lbfgs: "
        "{iterations: 3}, levenberg_marquardt: {iterations: 1}]}",
        "solver: {rtol: 1e-4, max_step: 1}\ntrain: {optimizers: [adam: {iterations: 1}]}",
        "solver: {method: rodas4, step: 0.5}\ntrain: {optimizers: [adam: {iterations: 1}]}",
        "solver: {gradient: adjoint, step: 0.5}\ntrain: {optimizers: [adam: {iterations: 1}]}"}) {
    SCOPED_TRACE(rest);
    Study on_cpu(fleet(3, "[4]") + rest, Backend::Eager);
    Study on_gpu(fleet(3, "[4]") + rest, Backend::Eager);
    on_gpu.execution = {.backend = Backend::Eager, .gpu = test_gpu()};
    on_cpu.train();
    on_gpu.train();
    EXPECT_THAT(on_gpu.solve(), Pointwise(DoubleNear(1e-8), on_cpu.solve()));
    EXPECT_FALSE(on_gpu.execution.record->device_seconds.contains("cpu"));
  }
}

TEST(GpuEager, AModelThatWasMovedTrainsPredictsAndExportsThere) {
  const auto device = test_gpu().device;
  const std::string decay =
      "physics: {equations: {y: -y}, states: {y: START}}\ntime: {end: 1, output: 0.25}\n"
      "train: {method: pinn, points: 20, optimizers: [adam: {iterations: 2}], ";
  const auto starting = [&](const char* start) {
    return std::string(decay).replace(decay.find("START"), 5, start);
  };
  for (const auto& yaml :
       {fleet(3) + kFixedSteps + "train: {optimizers: [adam: {iterations: 2}]}",
        starting("1") + "windows: 1}", starting("{range: [0, 2]}") + "horizon: 0.25}"}) {
    SCOPED_TRACE(yaml);
    Study on_cpu(yaml);
    Study moved(yaml);
    moved.model->to(device);
    on_cpu.train();
    moved.train();
    EXPECT_EQ(moved.model->device(), device);
    EXPECT_TRUE(moved.execution.record->device_seconds.contains(device.str()));
    EXPECT_EQ(moved.solution().states.device(), device);
    EXPECT_THAT(moved.solve(), Pointwise(DoubleNear(1e-9), on_cpu.solve()));

    const auto assessed = [](const Study& study) {
      return Assessment({study.model}, study.problem, {}, study.execution, false).values;
    };
    EXPECT_LT(difference(assessed(moved), assessed(on_cpu)), 1e-9);
    EXPECT_LT(export_torchscript({moved.model}, moved.problem, moved.folder / "model.pt"), 1e-5);
    on_cpu.model->restore(moved.model->to_archive(), true);
    moved.model->restore(on_cpu.model->to_archive(), true);
    EXPECT_EQ(moved.model->device(), device);
  }
}

TEST(GpuEager, UntraceablePhysicsRunsThereWithItsConstantsOnTheCpu) {
  const Execution execution{.gpu = test_gpu()};
  const auto rate = number(2);
  const auto [slope, warnings] = slope_on_gpu(
      [&](const Tensor&, const Tensor& y, const auto&) {
        auto change = at::zeros(y.sizes(), at::kDouble);
        change -= (y.min().item<double>() > 0 ? rate : 0 * rate) * y;
        return change;
      },
      execution, std::exp(-2));
  EXPECT_NEAR(slope, std::exp(-2), 1e-6);
  EXPECT_THAT(warnings, AllOf(HasSubstr("running it eagerly"), Not(HasSubstr("on the CPU"))));
  EXPECT_EQ(execution.describe(), "eager on " + execution.gpu.value().device.str());
}

TEST(GpuEager, PhysicsThatReadsMemoryIsLeftOnTheCpu) {
  for (const auto backend : {Backend::Auto, Backend::Eager}) {
    const Execution execution{.backend = backend, .gpu = test_gpu()};
    const auto [slope, warnings] =
        slope_on_gpu([](const Tensor& t, const Tensor& y,
                        const auto&) { return -2 * *t.contiguous().const_data_ptr<double>() * y; },
                     execution, std::exp(-1));
    EXPECT_NEAR(slope, std::exp(-1), 1e-6);
    EXPECT_THAT(warnings, HasSubstr("reads a tensor's memory; running it on the CPU"));
    EXPECT_EQ(execution.describe(), "eager on cpu");
  }
}

TEST(GpuEager, TensorsThatAFunctionHoldsOnTheGpuGetTheirGradients) {
  const auto gpu = test_gpu();
  for (const bool is_declared : {true, false}) {
    const auto rate = number(2).to(gpu.device).requires_grad_();
    const auto scale = number(0.5).to(gpu.device);
    SolveOptions options{{.step = 0.05}, {.gpu = gpu}};
    if (is_declared) options.parameters = {rate};
    const auto end = solve([&](auto&, const Tensor& y, auto&) { return -scale * rate * y; },
                           number(1).to(gpu.device), to_tensor(Numbers{0, 1}), {}, options)[1];
    EXPECT_NEAR(torch::autograd::grad({end.sum()}, {rate})[0].item<double>(),
                -0.5 / std::numbers::e, 1e-6);
    EXPECT_EQ(options.execution.is_fused(), is_declared);
  }
}

TEST(GpuEager, AKernelThatCannotBeBuiltCheckedOrLaunchedIsReplaced) {
  const auto gpu = test_gpu();
  using Loader = decltype(gpu.load);
  const Loader unbuilt = [](auto&) -> GpuProgram { throw compile::Unsupported("no compiler"); };
  const Loader wrong = [&](std::string source) {
    return gpu.load(source.replace(source.find("= v_cos("), 8, "= v_exp("));
  };
  const Loader unlaunched = [](auto&) -> GpuProgram {
    return [](auto...) { throw compile::Unsupported("no registers"); };
  };
  for (const auto& [load, reason] :
       {std::pair(unbuilt, "no compiler"), std::pair(wrong, "differ from eager"),
        std::pair(unlaunched, "no registers")}) {
    Execution execution{.gpu = gpu};
    execution.gpu->load = load;
    // y = gd(t + c), whose slope along y0 is cos(y) / cos(y0).
    const double end = std::atan(std::sinh(1 + std::asinh(std::tan(1))));
    const auto [slope, warnings] =
        slope_on_gpu([](auto&, const Tensor& y, auto&) { return y.cos(); }, execution, end);
    EXPECT_NEAR(slope, std::cos(end) / std::cos(1), 1e-6);
    EXPECT_THAT(warnings, AllOf(HasSubstr(reason), HasSubstr("running it eagerly")));
    EXPECT_EQ(execution.describe(), "partly eager on " + gpu.device.str());
  }
}

TEST(GpuEager, Float32ReachesTheLayersAndLeavesTimeAlone) {
  const auto gpu = test_gpu();
  torch::nn::Sequential layers(torch::nn::Linear(1, 8),
                               torch::nn::LayerNorm(std::vector<int64_t>{8}));
  layers->to(gpu.device, at::kDouble);
  torch::nn::Linear last(8, 1);
  last->to(gpu.device, at::kDouble);
  for (const auto precision : {Precision::Float32, Precision::Float64}) {
    at::ScalarType of_layers{};
    const auto f = [&](const Tensor& t, const Tensor& y, auto&) {
      const auto learned = last->forward(layers->forward(y));
      of_layers = learned.scalar_type();
      return 0 * learned + (t - 1e9);
    };
    const auto y =
        solve(f, number(0).to(gpu.device), to_tensor(Numbers{1e9, 1e9 + 1}), {},
              {{.step = 0.5}, {.backend = Backend::Eager, .precision = precision, .gpu = gpu}});
    EXPECT_EQ(of_layers, precision == Precision::Float32 ? at::kFloat : at::kDouble);
    EXPECT_NEAR(y[1].item<double>(), 0.5, 1e-12);
  }
}

class GpuMemory : public OnPretendedGpu {
 protected:
  static int64_t bytes_to_train(const std::string& yaml) {
    Study study(yaml);
    study.execution.gpu = test_gpu();
    study.model->freeze("parameters");  // Their standard errors would take far longer.
    gpu_meter().most_bytes = 0;
    study.train();
    return gpu_meter().most_bytes;
  }
};

TEST_F(GpuMemory, AWideNetworkTakesNoStackAndKeepsOneStepsActivations) {
  const auto wide = [](double step) {
    return fmt::format("{}solver: {{step: {}}}\ntrain: {{optimizers: [adam: {{iterations: 0}}]}}",
                       fleet(64, "[1024]"), step);
  };
  const auto few_steps = bytes_to_train(wide(0.5));
  EXPECT_FALSE(gpu_meter().launches.contains("odeon_reverse"));
  EXPECT_LT(bytes_to_train(wide(0.1)), 1.1 * few_steps);
}

}  // namespace
}  // namespace odeon::test
