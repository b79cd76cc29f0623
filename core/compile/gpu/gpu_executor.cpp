#include "odeon/core/compile/gpu/gpu_executor.h"

#include "odeon/core/compile/chain_rule.h"
#include "odeon/core/compile/gpu/gpu_kernel.h"
#include "odeon/core/compile/reversible.h"

namespace odeon::compile {
namespace {

/// A launch for `count` trajectories from `first` on, with the schedule's fields filled in.
OdeonLaunch launch_of(const ScheduleTensors& schedule, int64_t first, int64_t count) {
  return {.trajectories = count,
          .signal_sets = schedule.signals.size(2),
          .steps = schedule.steps.const_data_ptr<int64_t>() + first,
          .signal_set = schedule.signal_set.const_data_ptr<int64_t>() + first,
          .signals = schedule.signals.const_data_ptr<double>(),
          .first_result = schedule.first_result.const_data_ptr<int64_t>() + first,
          .result_steps = schedule.result_steps.const_data_ptr<int32_t>(),
          .fixed = schedule.fixed.const_data_ptr<double>() + first * schedule.fixed.size(1)};
}

/// Adds the columns of a kernel's derivatives to those of the elements that they belong to.
class Unpacker {
 public:
  Unpacker(const std::vector<KernelLayout::Link>& links, int64_t columns, at::Device device)
      : columns_(columns) {
    std::vector<int64_t> packed;
    std::vector<int64_t> shared;
    for (const auto& link : links) {
      if (link.shared >= columns) continue;  // A frozen layer's.
      packed.push_back(link.packed);
      shared.push_back(link.shared);
    }
    packed_ = to_indices(packed).to(device);
    shared_ = to_indices(shared).to(device);
  }

  Tensor operator()(const Tensor& packed) const {
    auto shape = packed.sizes().vec();
    shape.back() = columns_;
    return packed.new_zeros(shape).index_add_(-1, shared_, packed.index_select(-1, packed_));
  }

 private:
  int64_t columns_;
  Tensor packed_, shared_;
};

/// The hoisted values of all steps, which stay on the device while training repeats a schedule.
struct StepTable {
  std::weak_ptr<const Schedule> schedule;
  Tensor values;   ///< Undefined if they are not worth their memory.
  Tensor buffers;  ///< The scalars that they were made from; undefined until they are.
};

class GpuPass final : public ReversiblePass {
 public:
  struct Setup {
    std::shared_ptr<const GpuKernel> kernel;
    Unpacker weight_gradients;
    std::shared_ptr<StepTable> table;
  };

  /// `schedule` outlives it.
  GpuPass(Setup setup, const Step& step, const ScheduleTensors& schedule, const Tensor& fitted)
      : setup_(std::move(setup)),
        kernel_(*setup_.kernel),
        schedule_(schedule),
        inputs_(kernel_, step, fitted),
        count_(fitted.size(0)) {}

  Tensor forward(const Tensor& initial) override {
    const auto start = initial.contiguous();
    auto results =
        at::empty({schedule_.result_steps.numel(), kernel_.layout.outputs}, kernel_.doubles);
    if (kernel_.layout.shape.variant == Variant::Gradient)
      states_ = at::empty({schedule_.most_steps(), start.size(1), count_}, kernel_.reals);
    launch("odeon_forward", [&](OdeonLaunch& all) {
      all.initial = start.const_data_ptr<double>();
      all.results = results.data_ptr<double>();
    });
    setup_.table->buffers = inputs_.buffer_scalars();
    return results;
  }

  PassGradients reverse(const Tensor& result_gradient) const override {
    const auto& [columns, layout] = std::tie(kernel_.plan.columns, kernel_.layout);
    const auto seeds = result_gradient.contiguous();
    const auto of_initial = at::empty({count_, columns.carry}, kernel_.doubles);
    const auto of_fitted = at::empty({count_, layout.fitted_columns}, kernel_.doubles);
    const auto of_weights = at::zeros(
        {(count_ + kOdeonBlock - 1) / kOdeonBlock, layout.weight_gradients}, kernel_.doubles);
    launch("odeon_reverse", [&](OdeonLaunch& all) {
      all.seeds = seeds.const_data_ptr<double>();
      all.initial_gradient = of_initial.data_ptr<double>();
      all.fitted_gradient = of_fitted.data_ptr<double>();
      all.weight_gradient = of_weights.data_ptr<double>();
    });
    const auto sums = at::cat({of_weights.sum(0), of_fitted.slice(1, columns.fitted).sum(0)});
    return {of_initial, of_fitted.narrow(1, 0, columns.fitted), setup_.weight_gradients(sums)};
  }

 private:
  void launch(const char* entry, const std::function<void(OdeonLaunch&)>& complete) const {
    auto all = inputs_.added_to(launch_of(schedule_, 0, count_));
    all.states = states_.defined() ? states_.data_ptr() : nullptr;
    const auto& table = *setup_.table;
    Tensor is_filled;
    if (table.values.defined()) all.table = table.values.data_ptr();
    if (table.values.defined() && table.buffers.defined()) {
      // The kernel reads the answer, so the host does not wait for it.
      is_filled = (table.buffers == inputs_.buffer_scalars()).all();
      all.table_is_filled = is_filled.const_data_ptr<bool>();
    }
    complete(all);
    kernel_.program(entry, all);
  }

  Setup setup_;
  const GpuKernel& kernel_;
  const ScheduleTensors& schedule_;
  DeviceInputs inputs_;
  int64_t count_;
  Tensor states_;
};

/// From the weight gradients, and then those of the weights that are used as scalars.
std::vector<KernelLayout::Link> gradient_links_of(const GpuKernel& kernel) {
  auto links = kernel.layout.gradient_links;
  for (auto packed = kernel.layout.weight_gradients;
       const auto shared : kernel.plan.weight_elements)
    links.push_back({shared, packed++});
  return links;
}

class GpuExecutor final : public Executor {
 public:
  GpuExecutor(std::shared_ptr<const Step> step, std::shared_ptr<const GpuKernel> kernel,
              const Gpu& gpu)
      : Executor(std::move(step)),
        kernel_(std::move(kernel)),
        weights_(weight_count(step_->weights)),
        most_table_bytes_(gpu.memory_bytes / 8),
        weight_gradients_(gradient_links_of(*kernel_), weights_, gpu.device),
        jacobians_(kernel_->layout.sensitivity_links(kernel_->plan, weights_),
                   weights_ + step_->columns.fitted + step_->columns.carry, gpu.device) {}

  Tensor run(const Tensor& initial, const Tensor& fitted,
             const std::shared_ptr<const Schedule>& schedule) override {
    const auto& tensors = schedule->tensors(step_->columns.signals, initial.device());
    if (!table_ || table_->schedule.lock() != schedule) reserve_table(schedule, tensors);
    auto pass = std::make_unique<GpuPass>(GpuPass::Setup{kernel_, weight_gradients_, table_},
                                          *step_, tensors, fitted);
    if (kernel_->layout.shape.variant == Variant::Values) return pass->forward(initial);
    return run_under_autograd(std::move(pass), step_, initial, fitted, schedule);
  }

  void sensitivities(const Tensor& initial, const Tensor& fitted, const Schedule& schedule,
                     const SensitivityConsumer& consumer) override {
    const at::NoGradGuard no_gradients;
    const auto& layout = kernel_->layout;
    const auto& tensors = schedule.tensors(step_->columns.signals, initial.device());
    const DeviceInputs inputs(*kernel_, *step_, fitted);
    const auto linearise = [&](int64_t first, int64_t number, const Tensor& carry) {
      const auto rows = carry.size(0);
      const auto before = carry.contiguous();
      const auto outputs = at::empty({rows, layout.outputs}, kernel_->doubles);
      const auto jacobian =
          at::zeros({layout.outputs, layout.sensitivity_columns, rows}, kernel_->doubles);
      auto all = inputs.added_to(launch_of(tensors, first, rows), first);
      all.step = number;
      all.initial = before.const_data_ptr<double>();
      all.results = outputs.data_ptr<double>();
      all.jacobian = jacobian.data_ptr<double>();
      kernel_->program("odeon_jacobian", all);
      return LinearisedStep{outputs, jacobian.permute({2, 0, 1})};
    };
    chain_steps(
        {linearise, layout.sensitivity_columns, layout.first_carry_column(), layout.state_columns},
        tensors, initial, [&](const Sensitivities& block) {
          consumer({block.results, block.values, jacobians_(block.jacobian)});
        });
  }

 private:
  void reserve_table(const std::shared_ptr<const Schedule>& schedule,
                     const ScheduleTensors& tensors) {
    table_ = std::make_shared<StepTable>(schedule);
    const auto size =
        tensors.most_steps() * std::ssize(kernel_->plan.per_step) * schedule->trajectories();
    if (kernel_->layout.shape.variant == Variant::Gradient &&
        size * static_cast<int64_t>(kernel_->reals.dtype().itemsize()) <= most_table_bytes_)
      table_->values = at::empty({size}, kernel_->reals);
  }

  std::shared_ptr<const GpuKernel> kernel_;
  int64_t weights_;
  int64_t most_table_bytes_;
  Unpacker weight_gradients_;
  Unpacker jacobians_;
  std::shared_ptr<StepTable> table_;
};

}  // namespace

std::unique_ptr<Executor> make_gpu_executor(std::shared_ptr<const Step> step, const Trace& trace,
                                            const KernelShape& shape, const Gpu& gpu) {
  auto kernel = GpuKernel::build(KernelPlan(trace, step->columns, shape.derivatives()), shape, gpu);
  if (!kernel) return nullptr;
  return std::make_unique<GpuExecutor>(std::move(step), std::move(kernel), gpu);
}

}  // namespace odeon::compile
