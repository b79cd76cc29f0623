#pragma once

#include <set>
#include <string>

#include "odeon/core/compile/script_step.h"
#include "odeon/core/system/system.h"

namespace odeon {

/// Turns the user's names into identifiers that differ from each other and from all that a script
/// reserves: `initial:y` becomes `initial_y`, `u[3]` becomes `u_3`, and `lambda` becomes `lambda_`.
class Identifiers {
 public:
  std::string add(std::string_view name);

 private:
  std::set<std::string> taken_;
};

/// Names the instructions of a graph of scalars that is a function of one point of the system: its
/// time, states, parameters and inputs, and then `results`, which are called as in `result_names`.
compile::ScriptNames names_at_point(const System& system, const compile::Graph& graph,
                                    std::span<const compile::Id> results,
                                    std::span<const std::string> result_names);

}  // namespace odeon
