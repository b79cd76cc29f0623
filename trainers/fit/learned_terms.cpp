#include "odeon/trainers/fit/learned_terms.h"

#include "odeon/trainers/fit/reweighting.h"
#include "odeon/trainers/misfit.h"
#include "odeon/trainers/train.h"

namespace odeon {
namespace {

/// Compares models on data that were held back.
class HeldBackTest {
 public:
  HeldBackTest(DataFit& fit, const DataShare& held_back) : fit_(fit), held_back_(held_back) {
    if (const auto noise = noise_of(fit)) {
      for (const auto& variable : noise->variables) spreads_[variable.fit.name] = variable.spread;
    }
  }

  /// Of the present model, without outliers, relative to the spreads of the training data.
  double error() const {
    const auto comparison = fit_.compare_with(held_back_);
    if (!comparison) return INFINITY;
    double squares = 0;
    const NoiseModel noise(*comparison, held_back_.variables);
    for (const auto& variable : noise.variables) {
      const auto known = spreads_.find(variable.fit.name);
      const double spread = known == spreads_.end() ? variable.spread : known->second;
      squares += std::pow(variable.fit.residual / spread, 2);
    }
    return std::sqrt(squares / static_cast<double>(noise.variables.size()));
  }

  /// The share of a mean square that the present model could have gained by chance. Its residuals
  /// count for less if they are correlated.
  double chance_gain() const {
    // A real misfit is smooth, and so could never be told from chance without this.
    constexpr double kAlwaysCounts = 0.4;
    constexpr double kChiSquared = 4;  // Two standard deviations.
    const auto comparison = fit_.compare_with(held_back_);
    if (!comparison) return 1;
    double worth = 0;
    const NoiseModel noise(*comparison, held_back_.variables);
    for (const auto& own : noise.variables) {
      const double neighbours = own.fit.correlation > 0 ? own.fit.correlation : 0;
      worth += static_cast<double>(own.count) /
               std::max(own.persistence, (1 + neighbours) / (1 - neighbours));
    }
    return std::min(kChiSquared / (kChiSquared + worth), kAlwaysCounts);
  }

  /// Otherwise the end of each episode was held back.
  bool has_whole_episodes() const { return held_back_.all_episodes < fit_.data().all_episodes; }

  /// The present model's sum of squares in each episode. Undefined where it fails.
  Tensor squares_by_episode() const {
    const auto comparison = fit_.compare_with(held_back_);
    if (!comparison) return {};
    const auto relative =
        (comparison->predicted - comparison->observed) / column_spreads(comparison->observed);
    return at::bincount(comparison->episodes, relative.square().nansum(1));
  }

  /// Whether the present model's gain on `rival`, another's squares by episode, could be the luck
  /// of a few episodes. Errors that persist make each episode a single trial, so this is a paired
  /// test.
  bool gains_by_luck(const Tensor& rival) const {
    constexpr double kStandardErrors = 2;
    const auto comparison = fit_.compare_with(held_back_);
    if (!has_whole_episodes() || !rival.defined() || !comparison ||
        !NoiseModel(*comparison, held_back_.variables).has_structure())
      return false;
    const auto ratios = (rival / squares_by_episode()).log();
    const auto gains = ratios.masked_select(ratios.isfinite());
    if (gains.numel() < 2) return false;
    const auto standard_error = (gains.var() / gains.numel()).sqrt();
    return (gains.mean() < kStandardErrors * standard_error).item<bool>();
  }

 private:
  DataFit& fit_;
  const DataShare& held_back_;
  std::map<std::string, double> spreads_;
};

void silence_terms(const Model& model) {
  const at::NoGradGuard no_gradients;
  for (const auto& [name, term] : model.terms()) {
    if (std::ranges::any_of(term->parameters(), &Tensor::requires_grad)) term->silence();
  }
}

/// Physics that is no better than a constant is nothing to fall back on. A short stretch that was
/// held back may flatter it, so the training data have a say too.
bool can_fall_back(DataFit& physics, double held_back_error) {
  constexpr double kClearlyWorse = -0.25;
  const auto noise = noise_of(physics);
  return held_back_error < 1 && !(noise && noise->explained() < kClearlyWorse);
}

}  // namespace

std::shared_ptr<const System> without_networks(const System& system) {
  auto options = system.options();
  for (auto* bindings : {&options.parameters, &options.residual}) {
    for (auto& [name, binding] : *bindings) {
      if (binding.as<Network>() == nullptr) continue;
      const auto& term = system.definitions()[bindings == &options.residual
                                                  ? with_role(System::Role::AddedRate, name)
                                                  : name];
      binding = Constant{Numbers(term.size, term.binding.as<Network>()->offset.value_or(0))};
    }
  }
  // What only the networks read is no longer needed.
  options.implied.insert(options.implied.begin(), options.parameters.begin(),
                         options.parameters.end());
  options.parameters.clear();
  return std::make_shared<const System>(options);
}

FittedPhysics fit_physics(const Model& model, Problem problem, const TrainOptions& options,
                          const Execution& execution, const TrainingHooks& hooks) {
  problem.system = without_networks(*problem.system);
  Ude physics(problem);
  physics.restore(model.to_archive(), false);
  for (const auto& fit : model.fits()) {
    for (const auto& own : physics.fits()) {
      if (own->definition().name == fit->definition().name)
        own->raw.requires_grad_(fit->raw.requires_grad());
    }
  }
  if (physics.trainable().empty()) return {};
  // Physics that lacks a term leaves more than noise anywhere, so a long search would be in vain.
  constexpr int64_t kStarts = 33;
  problem.observations = problem.observations.with(Role::Train);
  try {
    const at::AutoGradMode recording(true);
    const auto trained = train(physics, problem,
                               {.seed = options.seed,
                                .segment = options.segment,
                                .half_life = options.half_life,
                                .starts = std::min(options.starts, kStarts)},
                               execution, {.interrupted = hooks.interrupted});
    return {physics.to_archive(), trained.training.seconds};
  } catch (const NumericalError&) {
    return {};  // Physics that needs its learned terms has no fit of its own.
  }
}

std::optional<LearnedGain> test_learned_terms(DataFit& fit, const FittedPhysics& physics,
                                              const DataShare& held_back,
                                              const DataFit::Snapshot& start) {
  constexpr double kClearGain = 0.5;
  constexpr double kWorthFreedom = 0.97;  // Of two that predict alike, the firmer one wins.
  constexpr double kGoodPhysics = 0.3;    // It explains 90 %, so there is much to lose.
  const HeldBackTest test(fit, held_back);
  auto best = fit.snapshot();
  const auto with_terms = fit.model.to_archive();
  LearnedGain gain{.model_error = test.error()};

  const auto go_to_physics = [&] {
    fit.model.restore(with_terms, true);
    fit.go_back({best.course, start.point});
    fit.model.restore(physics.values, false);
  };
  go_to_physics();
  silence_terms(fit.model);
  gain.physics_error = test.error();
  const double physics_loss = fit.loss();

  const bool is_clear = gain.model_error < kClearGain * gain.physics_error;
  const bool is_finite = std::isfinite(physics_loss);
  const bool is_rival = !is_clear && is_finite && can_fall_back(fit, gain.physics_error);
  // Networks that mispredict other episodes may have learned theirs by heart, however poor the
  // physics.
  const bool may_overfit = !is_clear && is_finite && test.has_whole_episodes();
  if (is_rival || may_overfit) {
    const auto physics_squares = test.squares_by_episode();
    go_to_physics();
    const auto holds =
        fit.affords_gauss_newton() ? std::vector{30.0, 3.0, 0.3, 0.03} : std::vector<double>{};
    double last_error = INFINITY;
    for (const double hold : holds) {
      fit.course.hold = hold * physics_loss;
      if (!fit.minimise("with the networks held back")) break;
      const double error = test.error();
      const double to_beat =
          (gain.action == LearnedGain::Action::Kept ? 1 : kWorthFreedom) * gain.model_error;
      // Where nothing beats a constant, the fit has yet to find its minimum, and needs its freedom.
      if (error < to_beat && (is_rival || error < 1)) {
        best = fit.snapshot();
        gain.model_error = error;
        gain.action = LearnedGain::Action::Shrunk;
      }
      if (error > std::exchange(last_error, error) && error > gain.physics_error) break;
    }
    fit.go_back(best);
    const bool beats_chance =
        gain.model_error < std::sqrt(1 - test.chance_gain()) * gain.physics_error;
    const bool needs_proof =
        gain.physics_error < kGoodPhysics && !(gain.model_error < kClearGain * gain.physics_error);
    if (is_rival && (!beats_chance || (needs_proof && test.gains_by_luck(physics_squares)))) {
      go_to_physics();
      silence_terms(fit.model);
      return LearnedGain{gain.physics_error, gain.physics_error, LearnedGain::Action::SwitchedOff};
    }
  }
  fit.model.restore(with_terms, true);
  fit.go_back(best);
  if (std::isinf(gain.model_error) && std::isinf(gain.physics_error)) return std::nullopt;
  return gain;
}

}  // namespace odeon
