#include <numbers>

#include "odeon/core/episodes/sweep.h"
#include "odeon/trainers/misfit.h"
#include "odeon/trainers/train.h"
#include "odeon/trainers/training_device.h"

namespace odeon {
namespace {

constexpr int64_t kUnseenPoints = 2048;

/// Points in a surrogate's domain: the time s within a step, then the values of its axes.
Tensor domain_points(const FlowNetwork& flow, int64_t count, int64_t skipped) {
  int64_t dimensions = 1;
  for (const auto* axis : flow.axes()) dimensions += axis->size;
  const auto unit = sobol_points(count, dimensions, skipped);
  return at::cat({flow.horizon() * unit.narrow(1, 0, 1), flow.from_unit(unit.slice(1, 1))}, 1);
}

Tensor column_sizes(const Tensor& values) {
  const auto sizes = values.square().mean(0).sqrt();
  return at::where(sizes > 0, sizes, 1);
}

/// The mean squared residual of the flow network, with each state's relative to its usual rate.
class FlowLoss final : public Loss {
 public:
  FlowLoss(const Surrogate& model, const Tensor& points, const Tensor& rate_sizes,
           const Execution& execution)
      : flow_(model.flow()),
        device_(model.device()),
        dimensions_(points.size(1)),
        rate_sizes_(rate_sizes.to(device_)),
        scan_({[this](const StepInputs& in) { return residual(in.signals); },
               {.signals = dimensions_},
               model.networks().weights,
               model.networks().buffers},
              execution),
        whole_team_(execution.team) {
    use(points.to(device_));
  }

  Tensor value() override {
    const auto [outputs, loss] = misfit_.score(scan_, none_, none_, schedule_);
    outputs_ = outputs;
    return loss;
  }
  Team team() const override { return team_; }
  Tensor residuals() const override { return misfit_.residuals(outputs_); }
  void linearise(NormalEquations& equations) override {
    scan_.sensitivities(none_, none_, schedule_, [&](const Sensitivities& block) {
      misfit_.add(block, {none_, none_}, equations);
    });
  }
  void draw_batch(int64_t size, int64_t round) override {
    const auto unit =
        at::rand({size, dimensions_}, make_generator(0, 1000 + round), at::kDouble).to(device_);
    use(at::cat({flow_.horizon() * unit.narrow(1, 0, 1), flow_.from_unit(unit.slice(1, 1))}, 1));
  }

 private:
  void use(const Tensor& points) {
    team_ = whole_team_.for_items(points.size(0));
    none_ = team_.own_rows(points).narrow(1, 0, 0);

    const auto weights = (1 / (rate_sizes_ * std::sqrt(points.size(0) * rate_sizes_.numel())))
                             .repeat({none_.size(0), 1});
    misfit_ = {at::zeros_like(weights), weights};
    schedule_ = single_steps(none_, team_.own_rows(points));
  }

  Tensor residual(const Tensor& points) const {
    const Variable s(points.narrow(1, 0, 1));
    auto point = flow_.point(points.slice(1, 1));
    point.state = flow_.forward(s.value(), points.slice(1, 1));
    return flow_.system()->residual(point, s.derivative(point.state, at::ones_like(point.time)),
                                    {});
  }

  const FlowNetwork& flow_;
  at::Device device_;
  int64_t dimensions_;
  Tensor rate_sizes_;
  Scan scan_;
  Team whole_team_;
  Team team_;
  Tensor none_;
  std::shared_ptr<const Schedule> schedule_;
  Misfit misfit_;
  Tensor outputs_;
};

/// The network gives half the second derivative, to begin with.
void scale_flow(FlowNetwork& flow) {
  const at::NoGradGuard no_gradients;
  auto point = flow.point(domain_points(flow, kUnseenPoints, 0).slice(1, 1));
  const auto rate = flow.system()->rhs(point, {});
  point.time = point.time + flow.horizon() * std::numbers::sqrt2;
  flow.system()->options().place.require(
      rate.isfinite().all().item<bool>() && rate.equal(flow.system()->rhs(point, {})),
      "a surrogate needs physics that is finite all over its ranges and does not depend on t");
  const double nudge = 1e-4 * flow.horizon();
  point.state = point.state + nudge * rate;
  flow.network->scale_outputs(
      at::zeros({}),
      column_sizes((flow.system()->rhs(point, {}) - rate).nan_to_num() / (2 * nudge)));
}

}  // namespace

Trained train_surrogate(Surrogate& model, const TrainOptions& options, const Execution& execution,
                        const TrainingHooks& hooks) {
  if (!hooks.resume) scale_flow(model.flow());
  const auto& flow = model.flow();
  const auto points = domain_points(flow, options.pinn.points, 0);
  const auto rate_sizes = column_sizes(flow.system()->rhs(flow.point(points.slice(1, 1)), {}));
  const auto loss = [&](const Execution& own) {
    return std::make_shared<FlowLoss>(model, points, rate_sizes, own.in(options.precision));
  };
  auto optimizers = options.optimizers;
  if (optimizers.empty())
    optimizers = {make_levenberg_marquardt({.iterations = 150, .tolerance = 1e-3})};
  const TrainingDevice device(
      model, {std::bind_front(loss, execution.alone()), options.pinn.points, optimizers}, execution,
      hooks);
  TrainingPlan plan{.variables = model.trainable(), .device = device.to_archive()};
  for (const auto& optimizer : optimizers)
    plan.stages.push_back({std::bind_front(loss, execution), optimizer});
  return {run_training(plan, hooks, execution)};
}

std::pair<Tensor, Tensor> compare_on_unseen_points(const FlowNetwork& flow,
                                                   const SolverOptions& solver,
                                                   int64_t trained_points,
                                                   const Execution& execution) {
  const at::NoGradGuard no_gradients;
  const auto values = domain_points(flow, kUnseenPoints, trained_points).slice(1, 1);
  const auto timeline =
      std::make_shared<Timeline>(Timeline::uniform(kUnseenPoints, 0, Numbers{flow.horizon()}));
  const auto solution =
      Solver(sweep(*flow.system(), flow.axes(), values), {}, solver, execution, timeline).solve();
  require_success(*timeline, solution.failures);
  return {flow.forward(at::full({kUnseenPoints, 1}, flow.horizon(), at::kDouble), values),
          solution.states};
}

}  // namespace odeon
