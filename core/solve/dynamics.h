#pragma once

#include <memory>
#include <optional>

#include "odeon/core/compile/ports.h"
#include "odeon/core/compile/trace.h"
#include "odeon/core/solve/constraints.h"
#include "odeon/core/solve/iteration_matrix.h"
#include "odeon/core/solve/junctions.h"
#include "odeon/core/solve/methods.h"
#include "odeon/core/solve/moment.h"
#include "odeon/core/solve/solver_options.h"
#include "odeon/core/solve/structure.h"

namespace odeon {

/// The modes of a guard. It may also be 0, for a threshold that the state rests on exactly.
constexpr double kAbove = 1;    ///< Within a limit, above a threshold, or ready to fire.
constexpr double kBelow = -1;   ///< Below a threshold, or not ready to fire.
constexpr double kSliding = 2;  ///< Held at a limit, or sliding along a threshold.

/// Everything that can end a step. A guard is a function of the state that does so where it passes
/// zero; a timer does so at a known time.
struct Triggers : Ports {
  Port lower, upper;  ///< The guards of limits,
  Port conditions;    ///< of events,
  Port thresholds;    ///< and of jumps in formulas.
  Port timers;
  std::vector<Port> of_events;  ///< Each lies in `conditions` or in `timers`.

  Port guards() const { return {0, thresholds.end()}; }
  Port limits() const { return {0, upper.end()}; }
  /// Among the modes: the nearest stair of each threshold. Empty if there are no stairs.
  Port levels;
  int64_t mode_columns() const { return levels.end(); }

  /// For each guard, 0 or 1.
  std::vector<double> can_slide;
  std::vector<double> is_stairs;
  std::vector<double> has_own_value;  ///< See Threshold.
  /// It reads the same states as the argument of a root in the rate, and may share its zero.
  std::vector<double> meets_root;
  /// Its event resets what the guard or its rate of change reads, as a bounce does.
  std::vector<double> is_barrier;
  std::vector<Junction> junctions;  ///< Their members count among all guards.
  bool conditions_read_thresholds = false;
  std::vector<std::string> descriptions;  ///< For each trigger, for messages.
};

/// An Ode as a hybrid system: in each mode its functions are continuous, so that a step can run
/// past a trigger and be cut back to it.
///
/// Thresholds are found in the traced graph, so this serves modules written in C++ too. Physics
/// that cannot be traced has its limits and events, and leaves its own jumps to step control.
///
/// A step that ignores when a limit is reached or left errs by h^2, once. That costs a fixed step
/// of order one or two none of its order. So with nothing else to locate, its stages and its end
/// are projected onto the limits, and the system is not hybrid.
class Dynamics {
 public:
  /// The constants along which switching times will be differentiated. A jump in a formula of time
  /// that reads one is a threshold; any other is merely a break between steps.
  enum class Differentiated : uint8_t { Fitted, FittedAndFixed };

  /// `options` are those of the steps that will be taken.
  explicit Dynamics(Ode ode, const SolverOptions& options = {},
                    Differentiated differentiated = Differentiated::Fitted);
  Dynamics(const Dynamics&) = delete;
  Dynamics& operator=(const Dynamics&) = delete;
  ~Dynamics() = default;

  const Ode& ode() const { return ode_; }
  const Triggers& triggers() const { return triggers_; }
  bool is_hybrid() const { return triggers_.columns() > 0; }
  /// Whether a rate or a state can jump at a time that moves with the unknowns.
  bool has_jumps() const { return triggers_.columns() > triggers_.limits().size; }
  bool projects() const { return projects_; }
  /// Null without algebraic variables.
  const Constraints* constraints() const { return constraints_ ? &*constraints_ : nullptr; }
  /// Null for an explicit method, and for a few equations, which a stiff one eliminates densely.
  /// The first call traces, so it cannot be made inside a trace.
  const Sparsity* sparsity(const Method& method) const;
  Form form(const Method& method) const {
    return sparsity(method) != nullptr ? Form::Arrays : form_;
  }
  /// If more explicit steps than these are left, a stiff method is cheaper.
  double affordable_steps() const { return affordable_steps_; }
  /// Why the Ode cannot be compiled; empty if it can.
  const std::string& obstacle() const { return obstacle_; }
  /// The Ode's functions as they were written, as scalars, with time as the first signal. It is
  /// empty for arrays in which nothing switches.
  const compile::Trace& trace() const { return trace_; }
  /// Among its outputs.
  struct Traced : Ports {
    Port rates, limit_pushes, limits, conditions, resets;
  };
  const Traced& traced() const { return traced_; }

  /// The Ode's rate in the present modes: for an algebraic variable, what is kept at zero.
  MomentFunction equations() const;
  /// How all states change, algebraic ones too.
  Tensor rate(const Moment& at) const;
  /// `[batch, guards]`
  Tensor guards(const Moment& at) const;
  /// `[batch, bend_count]`: values at whose zeros the rate bends, as `max(0, y)` does at that of y.
  Tensor bends(const Moment& at) const { return bends_(at); }
  /// How they change while the state moves by `direction`.
  Tensor bend_change(const Moment& at, const Tensor& direction) const;
  int64_t bend_count() const { return bend_count_; }
  /// `[batch, tables]`: which piece of each table the rate reads, if that moves within a step.
  Tensor table_pieces(const Moment& at) const { return table_pieces_(at); }
  bool reads_tables() const { return static_cast<bool>(table_pieces_); }
  /// `[batch, root_count]`: the arguments of the roots that guards meet.
  Tensor roots(const Moment& at) const { return roots_(at); }
  int64_t root_count() const { return root_count_; }
  /// How the guards change while time passes at `pace`, 0 or 1, and the state moves by `rate`.
  Tensor guard_change(const Moment& at, const Tensor& rate, double pace) const;
  /// `[batch, 2 guards]`: how hard each sliding guard is pushed towards zero from its lower side,
  /// then from its upper. Both are a limit's one push.
  Tensor pushes(const Moment& at) const;

  /// The state with held elements on their limits, and none beyond one.
  Tensor confined(const Moment& at) const;
  /// The state after one trigger has acted. `chosen` is `[batch, triggers]`, and true in at most
  /// one column: an event resets states, and a limit takes its state onto itself.
  Tensor after(const Tensor& chosen, const Point& at) const;

 private:
  struct Signals : Ports {
    Port time, inputs, input_slopes, modes;
  };
  using Function = MomentFunction;

  void lay_out(int64_t thresholds);
  Tensor unswitched_rate(const Moment& at, Tensor& limit_pushes) const;
  Tensor unswitched_guards(const Point& at) const;
  Step step_of(MomentFunction function) const;
  void trace_functions();
  const Sparsity& known_sparsity() const;
  Function function_of(std::shared_ptr<const compile::Graph> graph,
                       std::vector<compile::Id> results) const;
  void find_roots(const std::shared_ptr<const compile::Graph>& graph,
                  std::span<const compile::Id> rates, std::span<const compile::Id> guards);
  void refuse_comparisons() const;
  void find_barriers();
  void freeze_thresholds(Differentiated differentiated);

  Ode ode_;
  Triggers triggers_;
  Signals signals_;
  compile::Trace trace_;
  Traced traced_;
  bool is_traced_ = true;
  std::string obstacle_;
  Form form_ = Form::Scalars;
  double affordable_steps_ = kAffordableSteps;
  bool rolls_up_ = false;  ///< Its many separate equations are to become arrays.
  mutable std::optional<Sparsity> sparsity_;
  std::optional<Constraints> constraints_;
  bool projects_ = false;  ///< Its limits are no triggers: states are merely put back within them.
  Function rate_, guards_, pushes_;  ///< Unset where the Ode's own functions serve.
  Function bends_, table_pieces_, roots_;
  int64_t bend_count_ = 0;
  int64_t root_count_ = 0;
};

}  // namespace odeon
