#pragma once

#include <map>
#include <optional>

#include "odeon/core/solve/breaks.h"
#include "odeon/core/solve/plan.h"

namespace odeon {

/// Trajectories for one solver, with what it keeps about them from one solve to the next.
struct Task {
  Trajectories trajectories;
  std::optional<double> step;  ///< In place of the solver's own fixed step.
  /// If these trajectories are one piece of longer ones: how long those take.
  std::optional<double> whole_span;

  bool lists_firings = true;          ///< Training has no use for them.
  std::optional<int64_t> most_steps;  ///< A limit on adaptive steps below the solver's own.

  Breaks breaks;                     ///< Empty until the first solve.
  std::shared_ptr<const Plan> plan;  ///< If its steps are known in advance.
  /// Otherwise, the march's tables and its arguments up to the initial states, where it last ran.
  std::optional<ProgramInputs> march_inputs;
};

/// Runs the march for a batch, and reads its logs.
///
/// Trajectories that prove stiff start again with the stiff method, so that method is compiled only
/// if one does, and no trajectory's result depends on another's.
class Planner {
 public:
  Planner(Ode ode, SolverOptions options, Execution execution);

  const Dynamics& dynamics() const { return *dynamics_; }
  Scheme scheme(bool is_stiff) const { return Scheme::of(dynamics_, options_, is_stiff); }

  /// The plan's tensors are on the device of `initial`. Known steps always come with their legs.
  std::shared_ptr<const Plan> plan(Task& task, const Tensor& initial, const Tensor& fitted,
                                   bool keeps_records);

 private:
  /// The arguments of a march for these trajectories, up to the initial states.
  Tensor arguments(const Task& task, const std::vector<int64_t>& chosen) const;
  SolverOptions options_for(const Task& task) const;
  Plan plan_known_steps(const Task& task);
  /// For all trajectories, on the device of `initial`.
  ProgramInputs march_inputs(Task& task, const Tensor& initial, const Tensor& fitted) const;
  Plan plan_by_marching(Task& task, const Tensor& initial, const Tensor& fitted,
                        bool keeps_records);
  Routine& routine(bool is_stiff, bool keeps_records);
  std::string cause_of(const double* outcome) const;
  /// Gives the rows that need no stiff method, and leaves the others in `chosen`.
  std::vector<Marched> read_outcomes(const Log& log, std::vector<int64_t>& chosen,
                                     Solution& solution) const;

  std::shared_ptr<const Dynamics> dynamics_;
  SolverOptions options_;
  Execution execution_;
  BreakFinder break_finder_;
  std::optional<LightRoutine> time_march_;
  std::map<std::pair<bool, bool>, Routine> marches_;
};

}  // namespace odeon
