#include <algorithm>

#include "odeon/trainers/fit/best_minimum.h"
#include "odeon/trainers/fit/judgement.h"
#include "odeon/trainers/fit/learned_terms.h"
#include "odeon/trainers/fit/multiple_shooting.h"
#include "odeon/trainers/fit/reweighting.h"
#include "odeon/trainers/scaling.h"
#include "odeon/trainers/shooting.h"

namespace odeon {
namespace {

constexpr int64_t kEpisodesToValidate = 20;
constexpr double kValidationShare = 0.15;
/// Of the training data, to test learned terms on where there are no validation data.
constexpr double kBorrowedShare = 0.25;
constexpr int64_t kFewestToBorrow = 8;
/// A process of a team keeps this many whole episodes to search on.
constexpr int64_t kEpisodesInTeam = 64;

/// Gives a share of the training data the role of validation: evenly spread episodes or, where
/// there are few, the end of each.
void hold_out(double share, const Problem& problem, Observations& observations) {
  const auto& timeline = *observations.timeline;
  // An episode that is held out must not be the only one that could fit some value.
  const auto has_fit = [&](bool Fit::* flag) {
    return std::ranges::any_of(problem.system->bound<Fit>(),
                               [&](auto* fit) { return fit->binding.template as<Fit>()->*flag; });
  };
  const auto episodes = observations.with(Role::Train).timeline->size();
  const bool by_episode = episodes >= 5 && !has_fit(&Fit::per_episode) &&
                          (!has_fit(&Fit::per_node) || episodes >= 5 * problem.nodes());
  double credit = 0.5;
  for (int64_t n = 0; n < timeline.size(); ++n) {
    const auto first = observations.roles.begin() + timeline.first_sample[n];
    const auto count =
        std::count(first, observations.roles.begin() + timeline.first_sample[n + 1], Role::Train);
    if (count == 0) continue;
    credit += share;
    auto held = static_cast<int64_t>(std::round(share * static_cast<double>(count)));
    if (by_episode) held = credit >= 1 ? count : 0;
    credit -= std::floor(credit);
    std::fill(first + count - held, first + count, Role::Validation);
  }
}

void hold_out_validation(const Model& model, const TrainOptions& options, Problem& problem) {
  auto& observations = problem.observations;
  if (std::ranges::contains(observations.roles, Role::Validation)) return;
  const bool overfits = model.term_weights() > 0 && !problem.true_system &&
                        observations.with(Role::Train).timeline->size() >= kEpisodesToValidate;
  const double share = options.validation.value_or(overfits ? kValidationShare : 0);
  if (share > 0) hold_out(share, problem, observations);
}

Observations without_values(Observations observations, const Tensor& factors) {
  if (factors.defined()) observations.values = observations.values.masked_fill(factors == 0, NAN);
  return observations;
}

/// A fit from beginning to end. Making it takes all that it needs from the problem.
class FitProcedure {
 public:
  FitProcedure(Model& model, const Integrator& solver, const Problem& problem,
               const TrainOptions& options, const Execution& execution, const TrainingHooks& hooks)
      : model_(model),
        options_(options),
        execution_(execution),
        hooks_(hooks),
        all_episodes_(owners_of(*problem.outputs)) {
    auto training = problem.observations.with(Role::Train);
    if (!model.system()->bound<FirstObserved>().empty()) screen_first_samples(training);
    records_.weighting = {observation_sigmas(training), options.half_life};
    if (const auto held = problem.observations.with(Role::Validation); !held.empty())
      validation_ = std::make_shared<const DataShare>(held, records_.weighting, execution.team);
    if (options.ensemble > 1) records_.weighting.bootstrap_seed = options.seed;
    solver_ = solver.on(DataShare(training, records_.weighting, execution.team).timeline);
    whole_ = target_of(training);
    keep_records(training);
    const bool tests_terms = model.term_weights() > 0 && solver.suits_search() &&
                             options.optimizers.empty() && !options.target_rmse &&
                             options.validation != 0 && Rounds::allows_more(hooks);
    if (tests_terms) prepare_test(problem);
  }

  Trained run() {
    DataFit fit(model_, solver_, all_episodes_, {.target = whole_, .validation = validation_},
                options_, execution_, hooks_);
    if (first_samples_) records_.observed_starts = first_samples_->on(model_.device());
    try {
      auto trained = find_and_judge(fit);
      fit.rounds.save();
      trained.training.seconds += physics_.seconds;
      return trained;
    } catch (const Rounds::Interrupted&) {
      Trained stopped{fit.rounds.total(fit.course.training), estimates_of(model_)};
      stopped.training.stop_reason = "interrupted";
      return stopped;
    }
  }

 private:
  std::shared_ptr<const Target> target_of(const Observations& observations) const {
    const auto& team = execution_.team;
    auto target = std::make_shared<Target>(observations, records_.weighting, team);
    const auto& timeline = target->data.timeline;
    const at::NoGradGuard no_gradients;
    const auto failures = solver_->on(timeline)->trial(model_.fitted(*timeline), {}, {}).failures;
    const bool fails = target->data.team.sum(static_cast<double>(failures.size())) > 0;
    target->first_factors = factors_without_gross_values(observations);
    const auto screened = without_values(observations, target->first_factors);
    const Weighting plain{observation_sigmas(screened), records_.weighting.half_life};
    for (const auto& [description, stretch] :
         plan_warm_ups(screened, *model_.system(), options_.segment, fails))
      target->warm_ups.emplace_back(description, DataShare(stretch, plain, team));
    return target;
  }

  /// No episode starts at a gross value.
  void screen_first_samples(Observations& training) {
    first_episodes_.nodes = without_other_nodes({.nodes = training.timeline->nodes})->nodes;
    first_episodes_.episodes = training.timeline->episodes;
    if (const auto factors = factors_without_gross_values(training); factors.defined())
      training.timeline =
          started_at_first_values(without_values(training, factors), *model_.system()).timeline;
  }

  void keep_records(const Observations& training) {
    if (solver_->suits_search())
      first_samples_ = observed_starts(training, *model_.system(), at::kCPU);
    records_.observations = training;
    if (execution_.team.size == 1) return;
    std::vector<Observations::Piece> pieces;
    for (const auto n : spread_out(training.timeline->size(), kEpisodesInTeam))
      pieces.push_back(training.piece(n));
    records_.is_complete = std::ssize(pieces) == training.timeline->size();
    records_.observations = training.gather(pieces);
    records_.observations.timeline = without_other_nodes(*records_.observations.timeline);
  }

  void prepare_test(Problem problem) {
    held_back_ = validation_;
    if (!held_back_) {
      hold_out(kBorrowedShare, problem, problem.observations);
      const auto held = problem.observations.with(Role::Validation);
      if (std::ssize(held.roles) < kFewestToBorrow) return;
      held_back_ = std::make_shared<const DataShare>(held, Weighting{records_.weighting.sigmas},
                                                     execution_.team);
      without_held_back_ = target_of(problem.observations.with(Role::Train));
    }
    physics_ = fit_physics(model_, std::move(problem), options_, execution_, hooks_);
  }

  /// Tests the learned terms, and then fits the data that were borrowed for that too. False if the
  /// fit must begin again for those.
  bool test_terms(DataFit& fit, const DataFit::Snapshot& start, Verdict& verdict) {
    if (drop_outliers(fit)) fit.minimise("without outliers");
    verdict.gain = test_learned_terms(fit, physics_, *held_back_, start);
    if (!without_held_back_) return true;
    // Networks that mispredict the rest have learned the wrong thing, which is hard to unlearn.
    constexpr double kPredictsWell = 0.1;
    const auto gain = verdict.gain.value_or(LearnedGain{INFINITY, INFINITY});
    if (gain.action == LearnedGain::Action::Kept && gain.model_error > kPredictsWell) return false;
    fit.course.target = whole_;
    fit.course.factors.reset();
    drop_outliers(fit);
    const bool is_off = gain.action == LearnedGain::Action::SwitchedOff;
    return fit.minimise("on all the data",
                        is_off && fit.affords_errors() ? make_levenberg_marquardt() : nullptr);
  }

  Trained find_and_judge(DataFit& fit) {
    if (without_held_back_) fit.course.target = without_held_back_;
    fit.course.factors = fit.course.target->first_factors;
    const DataFit::Snapshot start{fit.course, fit.point()};
    Verdict verdict;
    bool is_finite = minimise_first(fit);
    if (held_back_ && is_finite) is_finite = test_terms(fit, start, verdict);
    if (!is_finite && without_held_back_) {
      fit.go_back({{.target = whole_, .factors = whole_->first_factors}, start.point});
      is_finite = minimise_first(fit);
    }
    // A run that the user has limited ends where it was told to.
    const auto reason = fit.course.training.stop_reason;
    const bool is_limited =
        reason == "target_rmse" || (!options_.optimizers.empty() && reason == "max_iterations");
    const bool goes_on = !fit.rounds.is_single() && !is_limited && fit.affords_inspection();
    const auto first_failure = fit.failure();
    const auto search = goes_on ? find_best_minimum(fit, records_, start) : SearchOutcome{};
    verdict.starts = search.starts;
    // Priors, and noise that is said to be proportional, have no weight until a fit tells it.
    const bool needs_weights =
        fit.priors ||
        std::ranges::contains(fit.data().variables, Noise::Proportional, &Observed::noise);
    if (is_limited && needs_weights && reason != "target_rmse") reweight(fit);
    if (!is_finite && std::isinf(fit.loss())) throw NumericalError(first_failure);

    if (first_samples_) {
      const bool has_moved = fit.course.starts && !fit.course.is_segmented;
      model_.keep_fitted_starts(first_episodes_,
                                (has_moved ? fit.course.starts : first_samples_)->value());
    }
    record_trained_ranges(
        model_, fit.data().timeline,
        [&] { return fit.data().own_samples(fit.states()).to(model_.device()); }, fit.data().team);
    return judge_fit(fit, std::move(verdict), goes_on, search.rivals);
  }

  Model& model_;
  const TrainOptions& options_;
  const Execution& execution_;
  const TrainingHooks& hooks_;
  std::vector<EpisodeOwner> all_episodes_;
  std::shared_ptr<const Integrator> solver_;
  WholeRecords records_;
  std::shared_ptr<const FreeStarts> first_samples_;
  Timeline first_episodes_;  ///< Those that have them, without their times and measurements.
  std::shared_ptr<const Target> whole_;
  std::shared_ptr<const DataShare> validation_;
  // Only for a test of learned terms:
  std::shared_ptr<const DataShare> held_back_;
  std::shared_ptr<const Target> without_held_back_;  ///< Null if those are the validation data.
  FittedPhysics physics_;
};

}  // namespace

Trained fit_data(Model& model, std::shared_ptr<const Integrator> solver, Problem& problem,
                 const TrainOptions& options, const Execution& execution,
                 const TrainingHooks& hooks) {
  hold_out_validation(model, options, problem);
  Rounds::rewind(model, hooks);
  if (!model.terms().empty() && !hooks.resume) {
    const auto training = problem.observations.with(Role::Train);
    const auto screened = without_values(training, factors_without_gross_values(training));
    scale_terms(model, TypicalPoints(problem, screened, execution));
  }
  FitProcedure procedure(model, *solver, problem, options, execution, hooks);
  solver.reset();  // It holds the data of all processes.
  if (hooks.release_data) hooks.release_data();
  return procedure.run();
}

}  // namespace odeon
