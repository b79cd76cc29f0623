#include <algorithm>

#include "odeon/core/stopwatch.h"
#include "odeon/trainers/train.h"
#include "odeon/trainers/window_solver.h"

namespace odeon {

Trained train_windows(WindowedPinn& model, Problem& problem, const TrainOptions& options,
                      const Execution& execution, const TrainingHooks& hooks) {
  // Errors grow from window to window, so each is held far below what is asked of the whole.
  const double tolerance = std::clamp(1e-5 * options.pinn.tolerance, 1e-10, 1e-6);
  const auto solver = std::make_shared<WindowSolver>(model, tolerance, execution, problem.outputs);
  auto trained = model.trainable().empty()
                     ? Trained{{.stop_reason = "converged"}}
                     : fit_data(model, solver, problem, options, execution, hooks);
  auto& training = trained.training;
  if (training.stop_reason == "interrupted") return trained;

  const Stopwatch clock;
  const double compiled_before = execution.record->compile_seconds;
  const bool has_data = !training.stages.empty();
  if (!has_data) training.stages.emplace_back("windows");
  solver->march(
      model.fitted(*problem.outputs), false, [&](int64_t episode, WindowSolver::Marched& marched) {
        if (marched.failure) require_success(*problem.outputs, {*marched.failure});
        if (!has_data) {
          for (const auto& [iterations, loss] : marched.history) {
            training.history.push_back(
                {training.iterations + iterations, 0, loss, NAN, clock.seconds()});
            training.loss = std::fmax(training.loss, loss);
          }
          training.iterations += marched.iterations;
        }
        if (hooks.progress)
          hooks.progress(
              "windows",
              static_cast<double>(episode + 1) / static_cast<double>(problem.outputs->size()),
              training.loss);
        model.set_windows(*problem.outputs, episode, std::move(marched.windows));
      });
  training.seconds += clock.seconds() - (execution.record->compile_seconds - compiled_before);
  return trained;
}

}  // namespace odeon
