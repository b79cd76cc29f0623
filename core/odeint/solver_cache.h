#pragma once

#include <memory>

#include "odeon/core/odeint/row_solver.h"

namespace odeon::odeint {

/// What is known about the functions that give one tape.
struct KnownTape {
  Tape tape;  ///< Of the whole batch.
  int64_t rows = 0;
  std::shared_ptr<RowSolver> solver;
};

/// The solver for an evaluation of this subject. The process keeps solvers, and what stood in their
/// way, by their tapes. Throws Unsupported.
std::shared_ptr<const KnownTape> solver_for(const Subject& subject, const Evaluation& whole,
                                            const Options& options);

/// Remembers that there can be no kernel for this evaluation.
void give_up_on(const Evaluation& whole, const Options& options, const std::string& obstacle);

}  // namespace odeon::odeint
