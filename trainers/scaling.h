#pragma once

#include "odeon/models/model.h"

namespace odeon {

/// A few hundred episodes of `observations` at most. If there are none, the times of the problem's
/// results stand in.
Observations typical_observations(const Problem& problem, const Observations& observations);

/// Typical points of a problem before training: the physics without its learned terms, corrected
/// by the observed states.
struct TypicalPoints {
  /// At the times of `observations`, or of the problem's results if there are none.
  TypicalPoints(const Problem& problem, const Observations& observations,
                const Execution& execution);

  Point point;
  Tensor interval;  ///< `[points, 1]`: the time to the episode's next point, or 0.
  Tensor centre;    ///< `[states]`
  Tensor spread;
  /// The usual size of each state's derivative. For an algebraic variable, how much its equation
  /// changes as the variable moves by its spread.
  Tensor rate;
  Tensor least_rate;  ///< What each state needs to move as far as it does, however noisy its data.
};

/// Normalises the inputs of each learned term that has not been trained, and sizes its output. A
/// term that was silenced starts afresh, unless it is frozen.
void scale_terms(const Model& model, const TypicalPoints& typical);

/// The inputs of a learned term, `[times, inputs]`, from the states at a timeline's times. With
/// `each`, a time has a row for every element.
Tensor term_inputs(const Model& model, const std::string& term,
                   const std::shared_ptr<const Timeline>& timeline, const Tensor& states);

/// Records in each learned term the inputs that it meets along a timeline.
void record_trained_ranges(const Model& model, const std::shared_ptr<const Timeline>& timeline,
                           const std::function<Tensor()>& solve, const Team& team = {});

/// One sentence for each input of a learned term that goes well beyond its trained range.
std::vector<std::string> find_extrapolation(const Model& model,
                                            const std::shared_ptr<const Timeline>& timeline,
                                            const Tensor& states);

/// Up to `most` of the episodes, evenly chosen.
std::vector<int64_t> spread_out(int64_t count, int64_t most);

}  // namespace odeon
