#pragma once

#include "odeon/core/odeint/tape_writer.h"

namespace odeon::odeint {

/// A function at one point.
struct Subject {
  const Function& f;
  Tensor time;
  Parts state;
  /// If not null, the only tensors from outside the function that gradients may reach.
  const std::vector<Tensor>* parameters = nullptr;
};

/// How to evaluate a few rows of a batch.
struct Probe {
  const Tape* whole = nullptr;  ///< The tape of all rows.
  /// Gives what the function reads in place of a tensor that it captures, outside layers.
  std::function<Tensor(const Tensor&)> own_rows;
};

/// Evaluates the function once, and notes what it does to its time and its states.
///
/// It gets stand-ins for those, whose values cannot be read. What it computes from other tensors
/// alone runs as usual, under autograd, and is captured. Throws Unsupported if a tape cannot stand
/// for the function, or if the function throws. It does so before anything random is drawn, and
/// before a tensor that outlives the call is changed.
Evaluation record(const Subject& subject, const Probe& probe = {});

}  // namespace odeon::odeint
