#include "odeon/core/compile/gpu/gpu_executor.h"

#include <algorithm>

#include "odeon/core/compile/gpu/device_schedule.h"
#include "odeon/core/compile/gpu/gpu_kernel.h"
#include "odeon/core/compile/graph_function.h"
#include "odeon/core/compile/reversible.h"

namespace odeon::compile {
namespace {

/// One thread is too little for a wider layer of a network.
constexpr int kWidestOnOneThread = 64;
constexpr int64_t kMostDeviceTableBytes = int64_t{4} << 30;
constexpr int64_t kMostJacobianBytes = 256 << 20;

/// What stays on the device while training repeats a schedule.
struct Resident {
  std::weak_ptr<const Schedule> source;
  std::vector<double> buffers;  ///< The values that the table was made from.
  DeviceSchedule schedule;
  Tensor table;  ///< Undefined if it is not worth its memory.
  bool table_is_filled = false;
};

class GpuPass final : public ReversiblePass {
 public:
  GpuPass(std::shared_ptr<const GpuKernel> kernel, std::shared_ptr<Resident> resident,
          const std::vector<double>& shared, const Tensor& fitted)
      : kernel_(std::move(kernel)),
        resident_(std::move(resident)),
        inputs_(*kernel_, shared, fitted),
        count_(fitted.size(0)),
        shared_(std::ssize(shared)) {}

  Tensor forward(const Tensor& initial) override {
    const auto& schedule = resident_->schedule;
    const auto start = initial.contiguous();
    auto results = at::empty({schedule.results(), kernel_->layout.outputs}, kernel_->doubles);
    if (kernel_->layout.shape.variant == Variant::Gradient)
      states_ = at::empty({schedule.most_steps(), start.size(1), count_}, kernel_->reals);
    auto all = launch();
    all.initial = start.const_data_ptr<double>();
    all.results = results.data_ptr<double>();
    kernel_->program("odeon_forward", all);
    resident_->table_is_filled = resident_->table.defined();
    return results;
  }

  PassGradients reverse(const Tensor& result_gradient) const override {
    const auto& [plan, layout] = std::tie(kernel_->plan, kernel_->layout);
    const auto seeds = result_gradient.contiguous();
    const auto of_initial = at::empty({count_, plan.columns.carry}, kernel_->doubles);
    const auto of_fitted = at::empty({count_, layout.fitted_columns}, kernel_->doubles);
    const auto of_weights = at::zeros(
        {(count_ + kOdeonBlock - 1) / kOdeonBlock, layout.weight_gradients}, kernel_->doubles);
    auto all = launch();
    all.seeds = seeds.const_data_ptr<double>();
    all.initial_gradient = of_initial.data_ptr<double>();
    all.fitted_gradient = of_fitted.data_ptr<double>();
    all.weight_gradient = of_weights.data_ptr<double>();
    kernel_->program("odeon_reverse", all);

    const auto sums =
        to_vector(at::cat({of_weights.sum(0), of_fitted.slice(1, plan.columns.fitted).sum(0)}));
    std::vector<double> shared(shared_);
    for (const auto& link : layout.gradient_links) shared[link.shared] += sums[link.packed];
    for (auto i = layout.weight_gradients; const auto element : plan.weight_elements)
      shared[element] += sums[i++];
    return {of_initial, of_fitted.narrow(1, 0, plan.columns.fitted), to_tensor(shared, {shared_})};
  }

 private:
  OdeonLaunch launch() const {
    auto all = inputs_.added_to(resident_->schedule.launch(0, count_));
    all.table = resident_->table.defined() ? resident_->table.data_ptr() : nullptr;
    all.table_is_filled = resident_->table_is_filled ? 1 : 0;
    all.states = states_.defined() ? states_.data_ptr() : nullptr;
    return all;
  }

  std::shared_ptr<const GpuKernel> kernel_;
  std::shared_ptr<Resident> resident_;
  DeviceInputs inputs_;
  int64_t count_;
  int64_t shared_;
  Tensor states_;
};

class GpuExecutor final : public Executor {
 public:
  GpuExecutor(std::shared_ptr<const Step> step, std::shared_ptr<const GpuKernel> kernel)
      : Executor(std::move(step)), kernel_(std::move(kernel)) {}

  Tensor run(const Tensor& initial, const Tensor& fitted,
             const std::shared_ptr<const Schedule>& schedule) override {
    const auto shared = step_->shared_values();
    make_resident(schedule, {shared.begin() + weight_count(step_->weights), shared.end()});
    auto pass = std::make_unique<GpuPass>(kernel_, resident_, shared, fitted);
    if (kernel_->layout.shape.variant == Variant::Values) return pass->forward(initial);
    return run_under_autograd(std::move(pass), step_, initial, fitted, schedule);
  }

  void sensitivities(const Tensor& initial, const Tensor& fitted, const Schedule& schedule,
                     const SensitivityConsumer& consumer) override {
    const at::NoGradGuard no_gradients;
    const auto& layout = kernel_->layout;
    const DeviceSchedule resident(schedule, step_->columns.signals, initial.device());
    const DeviceInputs inputs(*kernel_, step_->shared_values(), fitted);
    std::vector<int64_t> packed;
    std::vector<int64_t> shared;
    for (const auto& link : layout.sensitivity_links(kernel_->plan, weight_count(step_->weights))) {
      packed.push_back(link.packed);
      shared.push_back(link.shared);
    }
    const auto columns =
        weight_count(step_->weights) + step_->columns.fitted + step_->columns.carry;
    const SensitivityConsumer unpack = [&, from = to_indices(packed).to(initial.device()),
                                        to = to_indices(shared).to(initial.device())](
                                           const Sensitivities& block) {
      consumer({block.results, block.values,
                at::zeros({block.values.size(0), block.values.size(1), columns}, kernel_->doubles)
                    .index_add_(2, to, block.jacobian.index_select(2, from))});
    };
    const auto rows = std::max<int64_t>(
        kMostJacobianBytes /
            (8 * layout.state_columns * std::max<int64_t>(layout.sensitivity_columns, 1)),
        1);
    for (int64_t first = 0; first < initial.size(0); first += rows) {
      const auto start = initial.slice(0, first, first + rows);
      walk(inputs.added_to(resident.launch(first, start.size(0)), first), start,
           results_by_step(schedule, first, start.size(0)), unpack);
    }
  }

 private:
  /// For each number of steps, pairs of a result's position and its trajectory's, counted from
  /// `first`.
  using ResultsByStep = std::map<int64_t, std::vector<int64_t>>;

  static ResultsByStep results_by_step(const Schedule& schedule, int64_t first, int64_t count) {
    ResultsByStep wanted;
    for (int64_t row = 0; row < count; ++row) {
      for (auto result = schedule.first_result[first + row];
           const auto step : schedule.results_of(first + row))
        wanted[step].insert(wanted[step].end(), {result++, row});
    }
    return wanted;
  }

  /// The kernel gives each step's own Jacobian, [B | A], and LibTorch chains them: S' = A S + B.
  void walk(OdeonLaunch all, Tensor carry, const ResultsByStep& wanted,
            const SensitivityConsumer& consumer) const {
    const auto& layout = kernel_->layout;
    const auto carried = step_->columns.carry;
    const auto along_carry = [&](const Tensor& jacobian) {
      return jacobian.narrow(2, layout.first_carry_column(), carried);
    };
    auto chained =
        at::zeros({all.trajectories, carried, layout.sensitivity_columns}, kernel_->doubles);
    along_carry(chained).diagonal(0, 1, 2).fill_(1);
    for (const auto& [steps, pairs] : wanted) {
      for (; all.step < steps; ++all.step) {
        const auto before = carry.contiguous();
        carry = at::empty({all.trajectories, layout.outputs}, kernel_->doubles);
        const auto written = at::zeros(
            {layout.outputs, layout.sensitivity_columns, all.trajectories}, kernel_->doubles);
        all.initial = before.const_data_ptr<double>();
        all.results = carry.data_ptr<double>();
        all.jacobian = written.data_ptr<double>();
        kernel_->program("odeon_jacobian", all);
        const auto own = written.permute({2, 0, 1});
        chained = along_carry(own).bmm(chained);
        chained.narrow(2, 0, layout.first_carry_column()) +=
            own.narrow(2, 0, layout.first_carry_column());
      }
      const auto indices = to_indices(pairs).view({-1, 2}).t().contiguous().to(carry.device());
      consumer(
          {indices[0], carry.index_select(0, indices[1]), chained.index_select(0, indices[1])});
    }
  }

  void make_resident(const std::shared_ptr<const Schedule>& schedule, std::vector<double> buffers) {
    if (resident_ && resident_->source.lock() == schedule && resident_->buffers == buffers) return;
    resident_.reset();
    resident_ = std::make_shared<Resident>(
        schedule, std::move(buffers),
        DeviceSchedule(*schedule, step_->columns.signals, kernel_->reals.device()));
    const auto size = resident_->schedule.most_steps() * std::ssize(kernel_->plan.per_step) *
                      schedule->trajectories();
    if (kernel_->layout.shape.variant == Variant::Gradient &&
        size * static_cast<int64_t>(kernel_->reals.dtype().itemsize()) <= kMostDeviceTableBytes)
      resident_->table = at::empty({size}, kernel_->reals);
  }

  std::shared_ptr<const GpuKernel> kernel_;
  std::shared_ptr<Resident> resident_;
};

}  // namespace

std::unique_ptr<Executor> make_gpu_executor(std::shared_ptr<const Step> step, const Trace& trace,
                                            const KernelShape& shape, const Gpu& gpu) {
  KernelPlan plan(trace, step->columns, shape.has_reverse());
  const bool wide = std::ranges::any_of(plan.layers, [](const Layer& layer) {
    return std::min(layer.rows, layer.columns) > kWidestOnOneThread;
  });
  if (wide && shape.variant != Variant::Jacobian) {
    // Unlike the step's own function, its graph holds no tensor that could be on another device.
    const GraphFunction function(std::make_shared<const Graph>(trace.graph), trace.outputs,
                                 step->shared());
    return make_eager_executor(std::make_shared<const Step>(function, step->columns));
  }
  return std::make_unique<GpuExecutor>(
      std::move(step), std::make_shared<const GpuKernel>(std::move(plan), shape, gpu));
}

}  // namespace odeon::compile
