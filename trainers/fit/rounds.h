#pragma once

#include <exception>
#include <functional>

#include "odeon/core/stopwatch.h"
#include "odeon/models/model.h"
#include "odeon/trainers/training_loop.h"

namespace odeon {

/// Runs the training loop many times for one fit, under one checkpoint.
///
/// A resumed fit starts again from its first model, and makes the same decisions. The rounds that
/// had ended then only restore their results.
class Rounds {
 public:
  /// Thrown once the state is saved.
  struct Interrupted : std::exception {};

  /// Puts a resumed model back to where its fit began.
  static void rewind(Model& model, const TrainingHooks& hooks);

  /// False if the state to resume comes from a fit that could have only one round.
  static bool allows_more(const TrainingHooks& hooks) {
    return !hooks.resume || hooks.resume->texts.contains("rounds");
  }

  Rounds(const Model& model, const TrainingHooks& hooks, const Execution& execution);

  bool is_single() const { return !allows_more(hooks_); }

  /// Gives `earlier` with this round's history after it.
  TrainingResult run(const TrainingPlan& plan, TrainingResult earlier);
  /// Does work between rounds, whose time counts as training.
  void spend(const std::function<void()>& work);
  /// For such work to call now and then.
  void report(const std::string& stage, double share, double loss);
  void save();

  /// `kept`, with the iterations and the time of all rounds.
  TrainingResult total(TrainingResult kept) const;

 private:
  const TrainingHooks& hooks_;
  const Execution& execution_;
  Archive state_;
  int64_t round_ = 0;
  int64_t iterations_ = 0;
  double seconds_ = 0;
  Stopwatch since_saving_;
};

}  // namespace odeon
