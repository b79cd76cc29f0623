#include "odeon/trainers/train.h"

#include <algorithm>
#include <limits>

#include "odeon/core/data/column_groups.h"
#include "odeon/core/episodes/readout.h"
#include "odeon/trainers/misfit.h"
#include "odeon/trainers/scaling.h"

namespace odeon {
namespace {

/// Rounding may move a result by this share of the data's spread, which is far below most noise.
constexpr double kMostRounding = 1e-4;

bool is_negligible(const Tensor& errors, const Observations& observations) {
  const auto limits = kMostRounding * column_spreads(observations.values);
  return !(errors.square().nanmean(0).sqrt() > limits).any().item<bool>();
}

bool float32_resolves(const Observations& observations) {
  return observations.empty() ||
         is_negligible(std::numeric_limits<float>::epsilon() * observations.values, observations);
}

/// Compares both precisions at the model's start. A start that fails says nothing against float32.
bool float32_agrees(const Ude& model, const Integrator& single, const Problem& problem,
                    const Execution& execution) {
  const auto sample = typical_observations(problem, problem.observations);
  const auto fitted = model.fitted(*sample.timeline);
  // Networks have not been scaled yet, and may make the solver crawl.
  const TrialOptions brief{.most_steps = 20'000};
  // With gradients on, this runs the kernel that training needs in any case.
  const auto solver = single.on(sample.timeline);
  const auto rounded = solver->trial(fitted, {}, brief);
  const at::NoGradGuard no_gradients;
  const auto exact = model.solver(problem.outputs, execution.in(Precision::Float64))
                         ->on(sample.timeline)
                         ->trial(fitted.detach(), {}, brief);
  if (!exact.failures.empty()) return true;
  if (!rounded.failures.empty()) return false;
  const Readout readout(model.system(), solver->episode_inputs(), model.networks(), sample.names(),
                        execution);
  return is_negligible(readout(rounded.states, fitted) - readout(exact.states, fitted), sample);
}

void warn_float32_dropped(std::string_view reason) {
  warn(fmt::format("training runs in float64 in spite of train.precision, since {}", reason));
}

constexpr std::string_view kTooCoarse = "float32 is too coarse for these data";

/// In float32 only if that is asked for, saves time, and leaves the answer as it is.
std::shared_ptr<const Integrator> training_solver(const Ude& model, const Problem& problem,
                                                  const TrainOptions& options,
                                                  const Execution& execution) {
  const auto exact = [&](std::string_view reason) {
    if (execution.team.leads() && options.precision == Precision::Float32)
      warn_float32_dropped(reason);
    return model.solver(problem.outputs, execution.in(Precision::Float64));
  };
  if (options.precision == Precision::Float64 || model.term_weights() == 0)
    return exact("there is no network to train");
  if (std::ranges::any_of(options.optimizers, &Optimizer::linearises))
    return exact("Levenberg-Marquardt needs all digits");
  if (!float32_resolves(problem.observations)) return exact(kTooCoarse);
  auto single = model.solver(problem.outputs, execution.in(Precision::Float32));
  return float32_agrees(model, *single, problem, execution) ? single : exact(kTooCoarse);
}

TrainOptions with_safe_precision(TrainOptions options, const Problem& problem, const Team& team) {
  if (options.precision == Precision::Float32 && !float32_resolves(problem.observations)) {
    if (team.leads()) warn_float32_dropped(kTooCoarse);
    options.precision = Precision::Float64;
  }
  return options;
}

}  // namespace

void require_trainable(const Model& model, const Problem& problem, const TrainOptions& options) {
  validate(options);
  options.place.require(!model.trainable().empty() || model.as<WindowedPinn>() != nullptr,
                        "there is nothing to train: bind something with 'fit' or 'network'");
  const auto& physics = problem.system->options();
  physics.place.require(model.as<Ude>() != nullptr || physics.is_smooth(),
                        "a PINN cannot follow limits or events; use train.method: ude");
  if (model.as<Ude>() == nullptr) problem.system->require_no_algebraic("a PINN");
  for (const auto* fit : problem.system->bound<Fit>()) {
    const auto& own = *fit->binding.as<Fit>();
    fit->binding.place.require(model.as<Pinn>() == nullptr || (!own.prior && !own.pooled),
                               "a PINN of a single network takes no 'prior' or 'pooled'; use its "
                               "windows, or train.method: ude");
  }
  const bool has_unknowns = !model.terms().empty() || !model.fits().empty();
  options.place.require(
      !has_unknowns || std::ranges::contains(problem.observations.roles, Role::Train),
      "'fit' and 'network' need observations to train on: give data.observe or data.simulate");
  require(problem.objection.empty(), "{}", problem.objection);
}

Trained train(Model& model, Problem& problem, const TrainOptions& options,
              const Execution& execution, const TrainingHooks& hooks) {
  require_trainable(model, problem, options);
  auto own = execution;
  if (!model.device().is_cpu()) {
    own.gpu = execution.gpu_for(model.device());
    own.gpu->only_where_faster = false;
  }
  // Each method sets up on the CPU, and moves the model for its iterations.
  const ModelVisit on_cpu(model, at::kCPU);
  if (auto* pinn = model.as<Pinn>())
    return train_single_network(*pinn, problem, with_safe_precision(options, problem, own.team),
                                own, hooks);
  // Windows follow each other, and each has a few dozen points: no work for a GPU.
  if (auto* pinn = model.as<WindowedPinn>())
    return train_windows(*pinn, problem, options, own.without_gpu(), hooks);
  if (auto* surrogate = model.as<Surrogate>())
    return train_surrogate(*surrogate, options, own, hooks);
  return fit_data(model, training_solver(dynamic_cast<Ude&>(model), problem, options, own), problem,
                  options, own, hooks);
}

}  // namespace odeon
