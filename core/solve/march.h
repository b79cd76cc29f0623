#pragma once

#include <memory>

#include "odeon/core/compile/control.h"
#include "odeon/core/solve/march_layout.h"
#include "odeon/core/solve/methods.h"
#include "odeon/core/solve/solver_options.h"

namespace odeon {

/// One way of stepping through one system.
struct Scheme {
  std::shared_ptr<const Dynamics> dynamics;
  const Method* method;
  SolverOptions options;

  /// With `method: auto`: rk4 for fixed steps, and otherwise tsit5. If `is_stiff`, and for
  /// algebraic equations, it is rodas4 for a few states and rodas5p where the matrix is sparse.
  static Scheme of(std::shared_ptr<const Dynamics> dynamics, const SolverOptions& options,
                   bool is_stiff = false);

  bool is_adaptive() const { return !options.step; }
  /// Whether its march gives up on trajectories that prove stiff.
  bool notices_stiffness() const {
    return options.method == "auto" && is_adaptive() && !method->is_stiff();
  }
  /// Whether its steps follow from the times alone, so that `time_march` can choose them.
  bool has_known_steps() const {
    return !is_adaptive() && !dynamics->is_hybrid() && dynamics->constraints() == nullptr;
  }
  /// A Step of this scheme.
  Step step(int64_t carry, int64_t signals,
            std::function<Tensor(const StepInputs&)> function) const;
};

/// The solver: the program that takes each trajectory from its start to its last output, with step
/// control, events and switches. It runs wherever a Program does. See march_layout.h for what it
/// reads and writes.
///
/// With `keeps_records`, steps land on the outputs and are logged, for a replay that has gradients.
/// If that is unset, the arguments tell for each row.
Program march(const Scheme& scheme, std::optional<bool> keeps_records);

/// The same for a scheme with known steps: it has no states and no constants, and only keeps
/// records.
Program time_march(const Scheme& scheme);

}  // namespace odeon
