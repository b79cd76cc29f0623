#include "odeon/trainers/fit/learned_terms.h"

#include "odeon/trainers/fit/reweighting.h"
#include "odeon/trainers/fit/time_offset.h"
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
    // One or two of several episodes can favour a network by this much, however many samples they
    // have.
    constexpr double kOfFewEpisodes = 0.5;
    if (held_back_.all_episodes <= 2 && fit_.data().all_episodes > 2) return kOfFewEpisodes;
    double worth = 0;
    const NoiseModel noise(*comparison, held_back_.variables);
    for (const auto& own : noise.variables) {
      const double neighbours = own.fit.correlation > 0 ? own.fit.correlation : 0;
      worth += static_cast<double>(own.count) /
               std::max(own.persistence, (1 + neighbours) / (1 - neighbours));
    }
    return std::min(kChiSquared / (kChiSquared + worth), kAlwaysCounts);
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

bool shows_time_offset(DataFit& fit) {
  if (fit.model.system()->bound<Column>().empty() || !fit.affords_inspection()) return false;
  const auto comparison = fit.compare();
  if (!comparison) return false;
  const NoiseModel noise(*comparison, fit.data().variables);
  return std::ranges::any_of(noise.variables, [&](const VariableNoise& variable) {
    return find_time_offset(*comparison, noise, variable).has_value();
  });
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

  // Physics that is no better than a constant is nothing to fall back on.
  const bool is_rival = gain.physics_error < 1 && std::isfinite(physics_loss);
  if (is_rival && !(gain.model_error < kClearGain * gain.physics_error)) {
    // Networks would imitate an offset in time, and so hide it from the verdict.
    if (shows_time_offset(fit))
      return LearnedGain{gain.physics_error, gain.physics_error, LearnedGain::Action::SwitchedOff};
    go_to_physics();
    const auto holds =
        fit.affords_gauss_newton() ? std::vector{30.0, 3.0, 0.3, 0.03} : std::vector<double>{};
    double last_error = INFINITY;
    for (const double hold : holds) {
      fit.course.hold = hold * physics_loss;
      if (!fit.minimise("with the networks held back")) break;
      const double error = test.error();
      if (error <
          (gain.action == LearnedGain::Action::Kept ? 1 : kWorthFreedom) * gain.model_error) {
        best = fit.snapshot();
        gain.model_error = error;
        gain.action = LearnedGain::Action::Shrunk;
      }
      if (error > std::exchange(last_error, error) && error > gain.physics_error) break;
    }
    fit.go_back(best);
    if (!(gain.model_error < std::sqrt(1 - test.chance_gain()) * gain.physics_error)) {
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
