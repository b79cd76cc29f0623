#pragma once

#include "odeon/core/solve/methods.h"

namespace odeon::odeint {

/// What one of torchdiffeq's names for a method, or one of Odeon's, stands for.
struct NamedMethod {
  const Method* table;
  bool has_fixed_steps = false;
  /// The name for SolverOptions, if steps adapt.
  std::string solver_name;
  /// How much larger the table's error estimate is than torchdiffeq's.
  double error_scale = 1;

  bool may_be_stiff() const { return solver_name == "auto" || table->is_stiff(); }
};

/// Throws InputError for an unknown name.
const NamedMethod& method_named(const std::string& name);

}  // namespace odeon::odeint
