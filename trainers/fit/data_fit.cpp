#include "odeon/trainers/fit/data_fit.h"

#include <algorithm>

namespace odeon {
namespace {

constexpr int64_t kEpisodesToBatch = 1024;
/// Multiplications that forming and solving the Gauss-Newton equations may take: a tenth of a
/// second for a step, or some seconds for the one that gives standard errors.
constexpr double kStepBudget = 4e9;
constexpr double kErrorBudget = 2e11;

Weighting without_bootstrap(Weighting weighting) {
  weighting.bootstrap_seed.reset();
  return weighting;
}

double finite_value(DataLoss& loss) {
  const at::NoGradGuard no_gradients;
  const double value = loss.team().sum(loss.value().item<double>());
  return std::isfinite(value) ? value : INFINITY;
}

}  // namespace

Target::Target(const Observations& observations, const Weighting& weighting, const Team& team)
    : data(observations, without_bootstrap(weighting), team),
      episodes(owners_of(*observations.timeline)) {
  if (weighting.bootstrap_seed) resampled.emplace(observations, weighting, team);
}

DataFit::DataFit(Model& fitted_model, std::shared_ptr<const Integrator> solver,
                 std::vector<EpisodeOwner> all_episodes, Course first,
                 const TrainOptions& train_options, const Execution& execution,
                 const TrainingHooks& hooks)
    : model(fitted_model),
      options(train_options),
      course(std::move(first)),
      rounds(fitted_model, hooks, execution),
      solver_(std::move(solver)),
      all_episodes_(std::move(all_episodes)),
      execution_(execution) {
  const auto planned = optimizers(data(), false);
  const Workload workload{[this] { return std::make_shared<DataLoss>(setup(), data().alone()); },
                          data().all_episodes, planned,
                          options.optimizers.empty() && planned[0]->batch() > 0};
  device_.emplace(model, workload, execution_, hooks);
  first_weights_ = Objective(nullptr, model.trainable()).point().narrow(0, 0, model.term_weights());
  // Until a fit tells better, the noise is a tenth of the data's spread.
  const double share = is_noise_known() ? 1 : 0.01;
  priors = Priors::of(model, share / static_cast<double>(data().all_values));
}

bool DataFit::is_noise_known() const {
  return std::ranges::all_of(data().variables, [](const Observed& variable) {
    return variable.sigma && variable.noise != Noise::Proportional;
  });
}

DataLoss::Setup DataFit::setup(bool has_starts) const {
  DataLoss::Setup own{.model = &model,
                      .solver = solver_,
                      .execution = execution_,
                      .seed = options.seed,
                      .repeats_batches = device_ && device_->choice().batch > 0,
                      .priors = priors,
                      .starts = has_starts ? course.starts : nullptr};
  own.layout = choose_layout(own, all_episodes_, course.target->episodes, data().all_values);
  return own;
}

bool DataFit::affords_gauss_newton() const {
  return setup().layout->cost(data().all_values) <=
         (model.term_weights() == 0 ? kErrorBudget : kStepBudget);
}

bool DataFit::affords_errors() const {
  return setup().layout->cost(data().all_values) <= kErrorBudget;
}

bool DataFit::affords_inspection() const {
  constexpr int64_t kMostInspected = 5'000'000;
  return data().all_values <= kMostInspected || affords_errors();
}

std::vector<std::shared_ptr<const Optimizer>> DataFit::optimizers(const DataShare& share,
                                                                  bool is_warm_up) const {
  if (!options.optimizers.empty()) return options.optimizers;
  const double budget = model.term_weights() == 0 ? kErrorBudget : kStepBudget;
  if (setup().layout->cost(share.all_values) <= budget) {
    return {make_levenberg_marquardt(
        is_warm_up ? LevenbergMarquardtOptions{.iterations = 30, .tolerance = 1e-2}
                   : LevenbergMarquardtOptions{.hold = course.hold})};
  }
  const auto gpu_batch = device_ ? device_->choice().batch : 0;
  const auto large_batch = gpu_batch > 0 ? gpu_batch : kEpisodesToBatch / 4;
  const auto batch = share.all_episodes > kEpisodesToBatch ? large_batch : 0;
  const auto adam = make_adam({.iterations = is_warm_up ? 300 : 1500,
                               .learning_rate = 0.01,
                               .final_learning_rate = 1e-4,
                               .batch = batch});
  if (is_warm_up || batch > 0) return {adam};
  return {adam, make_lbfgs()};
}

std::shared_ptr<DataLoss> DataFit::current_loss() {
  const auto& old = course_of_loss_;
  if (!loss_ || old.target != course.target || old.starts != course.starts ||
      !old.factors.is_same(course.factors)) {
    const auto& share = course.target->resampled ? *course.target->resampled : data();
    loss_ = std::make_shared<DataLoss>(setup(), share.reweighted(course.factors));
    course_of_loss_ = {.target = course.target, .starts = course.starts, .factors = course.factors};
  }
  loss_->start_afresh();
  return loss_;
}

bool DataFit::run(std::vector<Stage> stages) {
  TrainingPlan plan{.variables = setup().variables(),
                    .decayed = model.term_weights(),
                    .stages = std::move(stages),
                    .patience = options.patience,
                    .target_rmse = options.target_rmse,
                    .device = device_ ? device_->to_archive() : Archive{},
                    .first_weights = first_weights_};
  if (course.validation) {
    const DataLoss::Setup plain{&model, solver_, execution_};
    plan.validation = std::make_shared<DataLoss>(plain, *course.validation);
  }
  try {
    course.training = rounds.run(plan, course.training);
  } catch (const NumericalError& error) {
    failure_ = error.what();
    return false;
  }
  return true;
}

bool DataFit::minimise_from_afar(bool warms_up) {
  std::vector<Stage> stages;
  for (const auto& warm_up : course.target->warm_ups) {
    if (!warms_up) break;
    const auto& share = warm_up.second;
    stages.push_back({[&] { return std::make_shared<DataLoss>(setup(false), share); },
                      optimizers(share, true)[0], warm_up.first});
  }
  for (const auto& optimizer : optimizers(data(), false))
    stages.push_back({[this] { return current_loss(); }, optimizer});
  return run(std::move(stages));
}

bool DataFit::minimise(const std::string& purpose,
                       const std::shared_ptr<const Optimizer>& instead) {
  return run({{.loss = [this] { return current_loss(); },
               .optimizer = instead ? instead : optimizers(data(), false).back(),
               .purpose = purpose}});
}

double DataFit::loss() { return finite_value(*current_loss()); }

std::optional<Comparison> DataFit::compare() {
  const auto own = current_loss();
  if (std::isinf(finite_value(*own))) return std::nullopt;
  return data().compare(own->predictions());
}

std::optional<Comparison> DataFit::compare_with(const DataShare& other_data) {
  DataLoss other({&model, solver_, execution_}, other_data);
  if (std::isinf(finite_value(other))) return std::nullopt;
  return other_data.compare(other.predictions());
}

Tensor DataFit::states() {
  const auto own = current_loss();
  return std::isinf(finite_value(*own)) ? Tensor() : data().team.join(own->states().cpu());
}

NormalEquations DataFit::linearise() {
  const auto own = course.target->resampled
                       ? std::make_shared<DataLoss>(setup(), data().reweighted(course.factors))
                       : current_loss();
  Objective objective(own, setup().variables());
  return objective.linearise(objective.point());
}

Uncertainty DataFit::uncertainty(const NormalEquations& equations, const NoiseModel& noise) const {
  return uncertainty_of(equations, data().reweighted(course.factors), noise,
                        {.weights = weight_count(model.networks().weights),
                         .hold = course.hold,
                         .prior_variance = priors ? priors->noise_variance() : 0,
                         .is_noise_known = priors && is_noise_known()});
}

Tensor DataFit::point() const { return Objective(nullptr, setup().variables()).point(); }

DataFit::Snapshot DataFit::snapshot() {
  return {course, point(), loss(), priors ? std::optional(*priors) : std::nullopt};
}

void DataFit::go_back(const Snapshot& snapshot) {
  course = snapshot.course;
  if (snapshot.priors) *priors = *snapshot.priors;
  Objective(nullptr, setup().variables()).move_to(snapshot.point);
}

}  // namespace odeon
