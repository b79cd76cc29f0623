#include "odeon/trainers/fit/rounds.h"

#include <algorithm>

namespace odeon {

void Rounds::rewind(Model& model, const TrainingHooks& hooks) {
  if (hooks.resume && allows_more(hooks)) model.restore(hooks.resume->part("first_model"), true);
}

Rounds::Rounds(const Model& model, const TrainingHooks& hooks, const Execution& execution)
    : hooks_(hooks), execution_(execution), state_(hooks.resume.value_or(Archive{})) {
  if (hooks.resume) return;
  state_.texts["rounds"] = {};
  state_.insert("first_model", model.to_archive());
}

TrainingResult Rounds::run(const TrainingPlan& plan, TrainingResult earlier) {
  const auto name = fmt::format("round{}", round_++);
  TrainingHooks hooks{.progress = hooks_.progress,
                      .interrupted = hooks_.interrupted,
                      .checkpoint_seconds = hooks_.checkpoint_seconds};
  if (const auto saved = is_single() ? state_ : state_.part(name); !saved.tensors.empty())
    hooks.resume = saved;
  if (hooks_.checkpoint) {
    hooks.checkpoint = [&](const Archive& state) {
      if (is_single()) {
        state_ = state;
      } else {
        state_.insert(name, state);
        state_.insert("device", plan.device);
      }
      if (since_saving_.seconds() >= hooks_.checkpoint_seconds) save();
    };
  }
  const auto own = run_training(plan, hooks, execution_);
  for (auto row : own.history) {
    row.iteration += iterations_;
    row.stage += std::ssize(earlier.stages);
    row.seconds += seconds_;
    earlier.history.push_back(row);
  }
  std::ranges::copy(own.stages, std::back_inserter(earlier.stages));
  earlier.stop_reason = own.stop_reason;
  earlier.loss = own.loss;
  iterations_ += own.iterations;
  seconds_ += own.seconds;
  if (own.stop_reason != "interrupted") return earlier;
  save();
  throw Interrupted();
}

void Rounds::spend(const std::function<void()>& work) {
  const Stopwatch clock;
  const double compiled_before = execution_.record->compile_seconds;
  work();
  seconds_ += clock.seconds() - (execution_.record->compile_seconds - compiled_before);
}

void Rounds::report(const std::string& stage, double share, double loss) {
  if (hooks_.progress) hooks_.progress(stage, share, loss);
  if (!hooks_.interrupted || !hooks_.interrupted()) return;
  save();
  throw Interrupted();
}

void Rounds::save() {
  if (hooks_.checkpoint) hooks_.checkpoint(state_);
  since_saving_ = {};
}

TrainingResult Rounds::total(TrainingResult kept) const {
  kept.iterations = iterations_;
  kept.seconds = seconds_;
  return kept;
}

}  // namespace odeon
