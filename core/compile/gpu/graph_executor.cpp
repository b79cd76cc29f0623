#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/runtime/graph_executor.h>

#include "odeon/core/compile/gpu/gpu_executor.h"
#include "odeon/core/compile/torchscript.h"

namespace odeon::compile {
namespace {

class GraphExecutor final : public Executor {
 public:
  GraphExecutor(std::shared_ptr<const Step> step, const Trace& trace) : Executor(std::move(step)) {
    const auto source = emit_torchscript("step", trace.graph, trace.outputs, constants_);
    for (const auto* name : {"shared", "constants"}) module_.register_buffer(name, at::empty({0}));
    module_.define(source);
  }

  Tensor run(const Tensor& initial, const Tensor& fitted,
             const std::shared_ptr<const Schedule>& schedule) override {
    std::vector<Tensor> shared{at::empty({0}, at::kDouble)};
    for (const auto* tensors : {&step_->parameters, &step_->buffers}) {
      for (const auto& tensor : *tensors) shared.push_back(tensor.flatten());
    }
    module_.setattr("shared", at::cat(shared).to(initial.device()));
    module_.setattr("constants",
                    to_tensor(constants_, {std::ssize(constants_)}).to(initial.device()));
    const torch::jit::GraphOptimizerEnabledGuard as_written(false);
    const auto function = [&](const StepInputs& in) {
      return module_.run_method("step", in.carry, in.fitted, in.fixed, in.signals).toTensor();
    };
    return make_eager_executor(std::make_shared<const Step>(function, step_->columns))
        ->run(initial, fitted, schedule);
  }

  void sensitivities(const Tensor&, const Tensor&, const Schedule&,
                     const SensitivityConsumer&) override {
    throw std::logic_error("Jacobians come from kernels");
  }

 private:
  torch::jit::Module module_{"OdeonStep"};
  std::vector<double> constants_;
};

}  // namespace

std::unique_ptr<Executor> make_graph_executor(const std::shared_ptr<const Step>& step,
                                              const Trace& trace) {
  return std::make_unique<GraphExecutor>(step, trace);
}

}  // namespace odeon::compile
