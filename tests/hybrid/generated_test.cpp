#include <fmt/ranges.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/serialization/import.h>

#include "odeon/models/export/export.h"
#include "tests/gpu/pretend_gpu.h"
#include "tests/hybrid/exact_hybrid.h"
#include "tests/support.h"

namespace odeon::test {
namespace {

constexpr int64_t kDraws = 24;

/// ODEON_HYBRID_SYSTEMS asks for a longer run.
int hybrid_systems() {
  return std::stoi(c10::utils::get_env("ODEON_HYBRID_SYSTEMS").value_or("4"));
}

/// One system with many draws of its parameters, and their exact results.
class GeneratedHybrid : public testing::TestWithParam<int> {
 protected:
  GeneratedHybrid() : system_(GetParam()) {
    std::vector<Tensor> values;
    std::vector<Tensor> gradients;
    for (int64_t n = 0; n < kDraws; ++n) {
      const auto& p = draws_.emplace_back(system_.draw());
      values.push_back(to_tensor(system_.solve(p).value_or(Numbers())));
      if (n == 0) weights_ = at::arange(values[0].numel(), at::kDouble).cos();
      gradients.push_back(to_tensor(exact_gradient(p)));
    }
    values_ = at::stack(values);
    gradients_ = at::stack(gradients);
  }

  ~GeneratedHybrid() override {
    if (HasFailure()) fmt::print("{}", system_.yaml(draws_[0]));
  }

  /// Of the weighted sum of the results. It is NaN where that has a corner or a jump, as it has
  /// when a dose at an output time is moved.
  Numbers exact_gradient(const Numbers& p) const {
    constexpr double kNudge = 1e-7;
    const auto weights = to_vector(weights_);
    const auto sum_at = [&](size_t i, double change) {
      auto moved = p;
      moved[i] += change;
      const auto values = system_.solve(moved);
      return values ? std::inner_product(weights.begin(), weights.end(), values->begin(), 0.0)
                    : NAN;
    };
    Numbers gradient;
    for (size_t i = 0; i < p.size(); ++i) {
      const double left = (sum_at(i, 0) - sum_at(i, -kNudge)) / kNudge;
      const double right = (sum_at(i, kNudge) - sum_at(i, 0)) / kNudge;
      gradient.push_back(std::abs(left - right) < 2e-5 ? (left + right) / 2 : NAN);
    }
    return gradient;
  }

  Tensor parameters() const {
    std::vector<Tensor> rows;
    for (const auto& p : draws_) rows.push_back(to_tensor(p));
    return at::stack(rows);
  }

  void expect_exact(const std::string& what, const Tensor& found, const Tensor& exact,
                    double tolerance) const {
    const auto errors =
        (found.detach().cpu().reshape({kDraws, -1}) - exact).abs() / exact.abs().clamp_min(1);
    for (int64_t n = 0; n < kDraws; ++n) {
      const auto counted = at::where(exact[n].isnan(), 0, errors[n]).nan_to_num(INFINITY);
      const auto worst = counted.argmax().item<int64_t>();
      EXPECT_LT(counted[worst].item<double>(), tolerance)
          << fmt::format("{}, element {}, should be {}, with p = {}", what, worst,
                         exact[n][worst].item<double>(), fmt::join(draws_[n], ", "));
    }
  }

  /// `solve` gives the states for `[draws, parameters]`.
  void check(const std::function<Tensor(const Tensor&)>& solve) const {
    const auto p = parameters();
    expect_exact("values", solve(p), values_, 1e-6);
    const auto states = solve(p.requires_grad_());
    expect_exact("values with gradients", states, values_, 1e-6);
    const auto sum = (states.reshape({kDraws, -1}) * weights_).sum();
    expect_exact("gradients", torch::autograd::grad({sum}, {p})[0], gradients_, 1e-4);
  }

  void check_solver(const Execution& execution, bool with_jacobians) const {
    for (const auto* steps : kSteps) {
      SCOPED_TRACE(steps);
      const Study study(system_.yaml(draws_[0]) + steps);
      const auto timeline =
          std::make_shared<Timeline>(Timeline::uniform(kDraws, 0, system_.outputs()));
      const auto solver = study.model->as<Ude>()->solver(timeline, execution);
      check([&](const Tensor& p) {
        const auto solution = solver->solve(p);
        EXPECT_EQ(describe(*timeline, solution.failures), "");
        return solution.states;
      });
      if (!with_jacobians) continue;
      auto jacobian = at::zeros({std::ssize(timeline->times), system_.states(), gradients_.size(1)},
                                at::kDouble);
      solver->sensitivities(parameters(), {}, [&](const Sensitivities& block) {
        jacobian.index_copy_(0, block.results, block.jacobian);
      });
      expect_exact("Jacobians", at::matmul(weights_, jacobian.view({kDraws, weights_.numel(), -1})),
                   gradients_, 1e-4);
    }
  }

  // The fixed step divides some of the times between corners, and not others.
  static constexpr std::array kSteps{"solver: {max_step: 0.7}", "solver: {step: 1 / 24}"};
  ExactHybrid system_;
  std::vector<Numbers> draws_;
  Tensor values_, weights_, gradients_;
};
INSTANTIATE_TEST_SUITE_P(, GeneratedHybrid, testing::Range(0, hybrid_systems()));

TEST_P(GeneratedHybrid, FusedIsExact) {
  EXPECT_GT(gradients_.isfinite().to(at::kDouble).mean().item<double>(), 0.4);
  check_solver({Backend::Fused}, GetParam() % 2 == 0);
}

/// The slow executors take one system in four.
class SomeGeneratedHybrids : public GeneratedHybrid {};
INSTANTIATE_TEST_SUITE_P(, SomeGeneratedHybrids, testing::Range(0, hybrid_systems(), 4));

TEST_P(SomeGeneratedHybrids, EagerIsExact) { check_solver({Backend::Eager}, false); }

TEST_P(SomeGeneratedHybrids, GpuIsExact) {
  check_solver({.backend = Backend::Fused, .gpu = test_gpu()}, true);
}

TEST_P(SomeGeneratedHybrids, ExportIsExact) {
  const torch::jit::GraphOptimizerEnabledGuard unoptimised(false);
  for (const auto* steps : kSteps) {
    SCOPED_TRACE(steps);
    const Study study(system_.yaml(draws_[0]) + steps, Backend::Eager);
    export_torchscript({study.model}, study.problem, study.folder / "model.pt", study.execution);
    auto model = torch::jit::load(study.folder / "model.pt");
    check([&](const Tensor& p) {
      c10::Dict<std::string, Tensor> inputs;
      for (int64_t i = 0; i < p.size(1); ++i) inputs.insert(fmt::format("p{}", i), p.select(1, i));
      return model.forward({to_tensor(system_.outputs()), c10::IValue(), inputs})
          .toTensor()
          .slice(2, 0, -1);
    });
  }
}

}  // namespace
}  // namespace odeon::test
