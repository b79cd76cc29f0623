#include "odeon/trainers/training_loop.h"

#include <utility>

#include "odeon/core/compile/compiler_job.h"
#include "odeon/core/stopwatch.h"

namespace odeon {
namespace {

class TrainingLoop {
 public:
  TrainingLoop(const TrainingPlan& plan, const TrainingHooks& hooks, const Execution& execution)
      : plan_(plan),
        hooks_(hooks),
        record_(*execution.record),
        is_alone_(execution.team.size == 1),
        compiled_before_(record_.compile_seconds),
        validation_(plan.validation, plan.variables) {
    current_.point = validation_.point();
    first_weights_ = plan.first_weights.defined() ? plan.first_weights
                                                  : current_.point.narrow(0, 0, plan.decayed);
    if (hooks.resume) restore(*hooks.resume);
    for (const auto& stage : plan.stages) result_.stages.push_back(stage.label());
  }

  TrainingResult run() {
    while (stage_ < std::ssize(plan_.stages)) {
      try {
        result_.stop_reason = run_stage(plan_.stages[stage_]);
      } catch (const compile::CompilerStopped&) {
        if (!is_alone_) throw;  // The others would wait for this process for ever.
        result_.stop_reason = "interrupted";
      }
      if (result_.stop_reason == "interrupted") break;
      const bool reached = result_.stop_reason == "target_rmse";
      if (best_.point.defined() && !reached) current_ = best_;
      stage_ = reached ? std::ssize(plan_.stages) : stage_ + 1;
      step_ = 0;
      begun_ = false;
      best_ = {};
      memory_ = {};
    }
    save();
    result_.loss = current_.loss;
    result_.seconds = seconds();
    return std::move(result_);
  }

 private:
  double seconds() const {
    return earlier_seconds_ + clock_.seconds() - (record_.compile_seconds - compiled_before_) -
           saving_seconds_;
  }

  std::string run_stage(const Stage& stage) {
    const auto& optimizer = *stage.optimizer;
    const bool aims = stage.warm_up.empty() && plan_.target_rmse;
    Objective objective(stage.loss(), plan_.variables, first_weights_, aims);
    objective.move_to(current_.point);
    objective.loss().prepare(memory_.tensors);
    if (!begun_) {
      current_ = optimizer.begin(objective, current_.point);
      if (!current_.is_finite() && !stage.warm_up.empty()) return "no_progress";
      if (!current_.is_finite())
        throw NumericalError("training cannot start: " + objective.loss().failure());
      best_score_ = INFINITY;
      record(stage);
      begun_ = true;
    }
    while (!(aims && current_.rmse <= plan_.target_rmse)) {
      if (step_ >= optimizer.iterations()) return "max_iterations";
      if (checks_since_best_ > plan_.patience) return "early_stopping";
      if (hooks_.interrupted && hooks_.interrupted()) return "interrupted";
      if (clock_.seconds() - last_saved_ > hooks_.checkpoint_seconds) save();
      if (const auto reason = optimizer.step(objective, current_, step_, memory_)) return *reason;
      ++step_;
      ++result_.iterations;
      record(stage);
      if (hooks_.progress)
        hooks_.progress(result_.stages[stage_],
                        static_cast<double>(step_) / static_cast<double>(optimizer.iterations()),
                        current_.loss);
    }
    return "target_rmse";
  }

  void record(const Stage& stage) {
    const auto& optimizer = *stage.optimizer;
    const bool validates = plan_.validation && stage.warm_up.empty();
    const bool due =
        step_ % optimizer.validation_interval() == 0 || step_ == optimizer.iterations();
    const double validation =
        validates && due ? validation_.evaluate(current_.point, false).loss : NAN;
    result_.history.push_back({result_.iterations, stage_, current_.loss, validation, seconds()});
    if (step_ == 0) checks_since_best_ = 0;
    if (validates && due) ++checks_since_best_;
    const double score = validates ? validation : (optimizer.keeps_best() ? current_.loss : NAN);
    if (score < best_score_) {
      best_score_ = score;
      best_ = {current_.point, current_.loss};
      checks_since_best_ = 0;
    }
  }

  void save() {
    const Stopwatch saving;
    validation_.move_to(current_.point);
    if (hooks_.checkpoint) {
      Archive state;
      state.insert("optimizer", memory_);
      state.tensors["point"] = current_.point;
      state.tensors["first_weights"] = first_weights_;
      if (current_.gradient.defined()) state.tensors["gradient"] = current_.gradient;
      if (best_.point.defined()) state.tensors["best_point"] = best_.point;
      for (const auto& [name, counter] : counters()) state.set(name, static_cast<double>(*counter));
      for (const auto& [name, figure] : figures()) state.set(name, *figure);
      state.set("seconds", seconds());
      std::vector<double> rows;
      for (const auto& row : result_.history) {
        rows.insert(rows.end(), {static_cast<double>(row.iteration), static_cast<double>(row.stage),
                                 row.loss, row.validation_loss, row.seconds});
      }
      state.tensors["history"] = to_tensor(rows, {-1, 5});
      state.texts["stop_reason"] = {result_.stop_reason};
      if (!begun_) state.texts["before_stage"] = {};
      state.insert("device", plan_.device);
      for (auto& [name, tensor] : state.tensors) tensor = tensor.cpu();
      hooks_.checkpoint(state);
    }
    saving_seconds_ += saving.seconds();
    last_saved_ = clock_.seconds();
  }

  void restore(Archive state) {
    state.place.require(state.at("point").sizes() == current_.point.sizes(),
                        "was saved by a run with other variables");
    for (auto& [name, tensor] : state.tensors)
      tensor = tensor.dim() > 0 ? tensor.to(current_.point.options(), false, true) : tensor.clone();
    memory_ = state.part("optimizer");
    current_.point = state.at("point");
    first_weights_ = state.at("first_weights");
    if (state.tensors.contains("gradient")) current_.gradient = state.at("gradient");
    if (state.tensors.contains("best_point")) best_.point = state.at("best_point");
    for (const auto& [name, counter] : counters())
      *counter = static_cast<int64_t>(state.number(name));
    for (const auto& [name, figure] : figures()) *figure = state.number(name);
    earlier_seconds_ = state.number("seconds");
    result_.stop_reason = state.texts.at("stop_reason").at(0);
    const auto rows = to_vector(state.at("history"));
    for (size_t i = 0; i < rows.size(); i += 5) {
      result_.history.push_back({static_cast<int64_t>(rows[i]), static_cast<int64_t>(rows[i + 1]),
                                 rows[i + 2], rows[i + 3], rows[i + 4]});
    }
    begun_ = !state.texts.contains("before_stage");
  }

  std::map<std::string, int64_t*> counters() {
    return {{"stage", &stage_},
            {"step", &step_},
            {"iterations", &result_.iterations},
            {"checks_since_best", &checks_since_best_}};
  }
  std::map<std::string, double*> figures() {
    return {{"loss", &current_.loss},
            {"rmse", &current_.rmse},
            {"best_loss", &best_.loss},
            {"best_score", &best_score_}};
  }

  const TrainingPlan& plan_;
  const TrainingHooks& hooks_;
  const ExecutionRecord& record_;
  bool is_alone_;
  double compiled_before_;
  Objective validation_;
  Stopwatch clock_;
  double earlier_seconds_ = 0;
  double saving_seconds_ = 0;
  double last_saved_ = 0;

  int64_t stage_ = 0;
  int64_t step_ = 0;
  bool begun_ = false;
  Tensor first_weights_;
  Archive memory_;
  Evaluation current_;
  Evaluation best_;
  double best_score_ = INFINITY;
  int64_t checks_since_best_ = 0;
  TrainingResult result_;
};

}  // namespace

TrainingResult run_training(const TrainingPlan& plan, const TrainingHooks& hooks,
                            const Execution& execution) {
  return TrainingLoop(plan, hooks, execution).run();
}

}  // namespace odeon
