#pragma once

#include "odeon/core/solve/dynamics.h"
#include "odeon/core/solve/solver_options.h"

// What passes between the host, the program that chooses steps, and the step that repeats them.

namespace odeon {

enum MarchTable : uint8_t { kOutputTable, kKnotTable, kBreakTable };
enum MarchLog : uint8_t { kOutcomeLog, kResultLog, kRecordLog, kFiringLog };

/// The columns that follow the Ode's fixed ones.
struct MarchArguments : Ports {
  explicit MarchArguments(int64_t states) : initial(add(states)) {}
  Port start = add(1), end = add(1), longest_step = add(1);
  Port first_output = add(1), first_knot = add(1), first_break = add(1);  ///< Rows of the tables.
  Port most_attempts = add(1);
  Port for_gradients = add(1);  ///< Read only if the program serves both purposes.
  Port initial;
};

enum class Outcome : uint8_t {
  Running,
  Finished,
  Stopped,  ///< By an event. Later results repeat the last state.
  Stiff,
  // Later results are NaN.
  StepTooShort,
  NotFinite,
  TooManySteps,
  TooManyTriggers,
  Undetermined,
  Inconsistent,
  PileUp,
};

constexpr auto kDivergence = "the state is no longer finite; without solver.step, steps adapt";

/// Why a march failed, with `{0}` for the length of its last step and `{1}` for its trigger.
inline std::string failure_format(Outcome outcome, const SolverOptions& options) {
  switch (outcome) {
    case Outcome::StepTooShort:
      return "the step shrank to {0}, as it does where a solution blows up, or where algebraic "
             "equations lose theirs";
    case Outcome::NotFinite:
      return options.step ? kDivergence
                          : "the derivative is not a finite number; if a state leaves the range of "
                            "a root or a logarithm, give it limits";
    case Outcome::Inconsistent:
      return "the algebraic equations have no solution near their last or guessed values, or their "
             "Jacobian along the algebraic variables is singular there, as it is for an index "
             "above 1";
    case Outcome::PileUp:
      return "{1} comes ever faster, and piles up here without end";
    case Outcome::Undetermined:
      return "{1} meets two or more others here, and the solver cannot tell how the states slide "
             "on "
             "from there; write a steep tanh or sigmoid for those comparisons";
    case Outcome::TooManySteps:
      return fmt::format("solver.max_steps = {} steps were not enough; the last was {{0}} long",
                         options.max_steps);
    case Outcome::TooManyTriggers:
      return fmt::format(
          "{{1}} keeps cutting steps short, and used up solver.max_steps = {}; the last was {{0}} "
          "long",
          options.max_steps);
    default:
      return "the equations are stiff; set solver.method: rodas4";
  }
}

/// Each trajectory logs one.
struct OutcomeEntry : Ports {
  explicit OutcomeEntry(int64_t states) : state(add(states)) {}
  Port outcome = add(1), time = add(1);
  Port h = add(1);        ///< Of the last attempt.
  Port steps = add(1);    ///< Those that were accepted.
  Port trigger = add(1);  ///< The one to blame for a failure, or -1.
  Port state;
};

/// One for each output time.
struct ResultEntry : Ports {
  explicit ResultEntry(int64_t states) : state(add(states)) {}
  Port records = add(1);  ///< How many come before it.
  Port state;
};

struct FiringEntry : Ports {
  Port time = add(1), trigger = add(1);
};

/// An accepted step or, without length, the action of one trigger or a new solution of the
/// algebraic equations. The last record of a trajectory does nothing, and so can be repeated while
/// others go on.
struct Record : Ports {
  static constexpr double kNoTrigger = -1;

  explicit Record(const Dynamics& dynamics);

  Port from, to;
  // Only for a hybrid system:
  Port fraction;  ///< Of the step, up to the trigger that cut it short.
  Port modes;
  Port trigger;
  Port acts;  ///< Whether the trigger changes the state.
  // Only for one with jumps:
  Port rate;           ///< dy/dt at `from`, in these modes.
  Port inverse_trend;  ///< 1 over the trigger's rate of change, or 0 at a time that cannot move.
  Port is_caused;      ///< The trigger was set off by the record before, and has its time.
  // For each condition, since an event that is due may have to wait for others:
  Port was_due;             ///< It was at an earlier record, and keeps the time it had there.
  Port due_inverse_trends;  ///< Otherwise as above, but 0 if it has the time of the record before.
  Port algebraic;           ///< The algebraic variables at the end.
  /// The row of inputs in force, if there are inputs. For a replay, that row takes this place.
  Port knot;
};

inline Record::Record(const Dynamics& dynamics) : from(add(1)), to(add(1)) {
  const int64_t hybrid = dynamics.is_hybrid() ? 1 : 0;
  const int64_t jumps = dynamics.has_jumps() ? 1 : 0;
  fraction = add(hybrid);
  modes = add(dynamics.triggers().mode_columns());
  trigger = add(hybrid);
  acts = add(hybrid);
  rate = add(jumps * dynamics.ode().size());
  inverse_trend = add(jumps);
  is_caused = add(jumps);
  const auto& triggers = dynamics.triggers();
  was_due = add(triggers.columns() > 1 ? triggers.conditions.size : 0);
  due_inverse_trends = add(was_due.size);
  algebraic = add(std::ssize(dynamics.ode().algebraic));
  knot = add(dynamics.ode().inputs() > 0 ? 1 : 0);
}

}  // namespace odeon
