#pragma once

#include <optional>
#include <string>
#include <vector>

#include "odeon/core/solve/methods.h"
#include "odeon/core/tensor.h"

namespace odeon {

/// An episode that could not be solved. Its states are NaN from `time` on.
struct Failure {
  int64_t episode;
  double time;
  std::string cause;
};

/// One firing of an event.
struct Firing {
  int64_t episode;
  double time;
  std::string event;  ///< Its name, with `[i]` for an element of a vector condition.
  bool stops;         ///< The episode ends here, and its later results repeat its last state.
};

struct Solution {
  Tensor states;  ///< `[times, states]`, with the episodes' times laid end to end.
  std::vector<Failure> failures;
  const Method* method = nullptr;  ///< The stiff one, if any episode turned to that.
  int64_t steps = 0;               ///< The most that one episode took.
  std::vector<Firing> firings;     ///< By episode, and then in the order they happened.
  /// If a fixed step was checked: the most that halving it moves a state, as a share of its range.
  std::optional<double> step_error;
  Tensor loss;  ///< If one was asked for. Gradients then reach it, and not the states.
};

}  // namespace odeon
