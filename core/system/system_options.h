#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/physics.h"
#include "odeon/core/system/event.h"

namespace odeon {

/// The `physics:` block of a configuration.
struct SystemOptions {
  std::shared_ptr<const Physics> physics;
  std::optional<int64_t> nodes;  ///< By default, as many as the data or a `nodes` binding have.
  Bindings states;               ///< Initial values.
  Bindings parameters;           ///< The module's own, and any that formulas use.
  Bindings
      implied;  ///< Parameters that exist only if something names them, such as the calendar's.
  Bindings residual;  ///< Added to a state's derivative.
  Bindings outputs;
  Bindings min;  ///< Limits that a state stops at.
  Bindings max;
  std::vector<Event> events;
  Place place;
  Bindings algebraic;  ///< Further variables, each with the formula that it keeps at zero.
  /// Lets a network's one output stand for every element of a state that it reads, without `size`.
  bool may_spread_networks = false;

  bool is_smooth() const { return min.empty() && max.empty() && events.empty(); }
};

/// Reads all but the module itself.
void read_options(const Setting& block, SystemOptions& options);

/// Reads `states`, `parameters` and `residual`, replacing any binding of the same name.
void read_bindings(const Setting& block, SystemOptions& options);

}  // namespace odeon
