#pragma once

#include <functional>
#include <string>
#include <vector>

#include "odeon/core/compile/step.h"
#include "odeon/core/error.h"

namespace odeon {

/// Where an equation is evaluated. Each tensor is float64 `[batch, columns]`.
struct Point {
  Tensor time;
  Tensor state;
  Tensor fitted;  ///< Constants of the trajectory that gradients reach.
  Tensor fixed;   ///< Its other constants.
  Tensor inputs;  ///< Signals that are straight between their knots, at this time.
};

/// A pure tensor function that treats each row on its own, and gives `[batch, columns]`.
using OdeFunction = std::function<Tensor(const Point&)>;

/// Bounds at which states stop.
struct Limits {
  std::vector<int64_t> states;  ///< Those that have one.
  OdeFunction bounds;           ///< `[batch, all states]`. It cannot read the state.
};

/// An instant at which states jump, or the trajectory ends. Each column of `condition` or of
/// `times` fires by itself.
struct OdeEvent {
  static constexpr int64_t kAnyColumn = -1;

  std::string name;
  std::string description;  ///< For messages, as is the place.
  Place place;
  int64_t columns = 1;
  OdeFunction condition;  ///< It fires where this passes from above zero to below,
  OdeFunction times;      ///< or else at these times, which cannot read the state,
  OdeFunction period;     ///< and, if this is set, at every such interval after them.
  OdeFunction reset;      ///< All states after the event. Unset if none changes.
  /// For each state, the column whose firing resets it. Empty if any resets all.
  std::vector<int64_t> column_of_state;
  bool stops = false;
};

/// Gives the states a time `h` after `begin`; `end` has the same states and the later time and
/// inputs. Where it cannot, it gives NaN.
struct FlowMap {
  std::function<Tensor(const Point& begin, const Point& end, const Tensor& h)> advance;
  std::string refusal;  ///< What a NaN means.
};

/// dy/dt = rate(t, y, ...), with its limits and events: all that the solver knows of a model.
struct Ode {
  std::vector<std::string> states;  ///< Their names, for messages.
  int64_t fitted = 0;               ///< Columns of a Point.
  int64_t fixed = 0;
  std::vector<bool> input_is_held;  ///< For each input, whether it is constant between knots.

  OdeFunction rate;
  /// The algebraic variables among the states, ascending. For these, `rate` gives what is kept at
  /// zero, and the initial state is only a first guess.
  std::vector<int64_t> algebraic;
  Limits lower;
  Limits upper;
  std::vector<OdeEvent> events;  ///< Those at one time fire in this order.
  FlowMap flow;                  ///< If set, it takes fixed steps in place of a method.

  /// What the functions capture, as for a Step.
  std::vector<Tensor> weights;
  std::vector<Tensor> buffers;
  Place place;  ///< For messages.
  /// It will be solved for thousands of trajectories, which repays a kernel that is slow to
  /// compile.
  bool has_many_runs = false;
  bool has_narrow_bends = true;  ///< See PhysicsInfo.

  int64_t size() const { return std::ssize(states); }
  int64_t inputs() const { return std::ssize(input_is_held); }
  /// A Step with these fitted and fixed columns and these shared tensors.
  Step step(int64_t carry, int64_t signals,
            std::function<Tensor(const StepInputs&)> function) const {
    return {std::move(function), {carry, fitted, fixed, signals}, weights, buffers};
  }
};

}  // namespace odeon
