#pragma once

#include <memory>
#include <vector>

#include "odeon/core/data/episodes.h"
#include "odeon/core/solve/trajectories.h"
#include "odeon/core/system/system.h"

namespace odeon {

/// Looks up what a system takes from its nodes and episodes: the constants and inputs of a Point.
class EpisodeInputs {
 public:
  /// Throws InputError if a `nodes` list has the wrong length, or an input does not cover the
  /// times.
  EpisodeInputs(std::shared_ptr<const System> system, std::shared_ptr<const Timeline> timeline);

  const System& system() const { return *system_; }
  const Timeline& timeline() const { return *timeline_; }
  /// `[episodes, fixed columns]`
  const Tensor& fixed() const { return fixed_; }
  /// The starts of the `fit` bindings, `[episodes, fitted columns]`.
  Tensor fitted_starts() const;

  /// The episodes as the solver takes them.
  Trajectories trajectories() const;
  /// The times strictly between `from` and `to` at which an input jumps or bends, ascending.
  std::vector<double> knots(int64_t episode, double from, double to) const;
  bool has_columns() const { return has_columns_; }

  /// Points without states and fitted values, at `times[i]` of `episodes[i]`.
  Point points(const std::vector<int64_t>& episodes, const std::vector<double>& times) const;
  /// `[episodes, states]`, differentiable along `fitted` and on its device.
  Tensor initial_states(const Tensor& fitted) const;
  /// `[episodes, states, fitted columns]`, or undefined if no initial state is fitted.
  Tensor initial_jacobian(const Tensor& fitted) const;

 private:
  /// Writes the inputs at `time`, then their slopes, from the pieces that hold the time `inside`.
  /// `samples` keeps each input's place in its series from one call to the next.
  void inputs_at(int64_t episode, double time, double inside, std::vector<size_t>& samples,
                 double* out) const;
  std::vector<double> knot_rows(int64_t episode) const;
  void fill_fixed(const Definition& definition);
  void check_coverage(int64_t episode) const;
  const Series& series(int64_t episode, size_t input) const;

  std::shared_ptr<const System> system_;
  std::shared_ptr<const Timeline> timeline_;
  std::vector<const Definition*> inputs_;
  std::vector<const Series*> series_;  ///< By node, then by input.
  bool has_columns_;
  Tensor fixed_;
  Point starts_;
  Tensor restarts_;  ///< `[episodes, states]`: NaN, or the state that overrides the initial one.
  mutable Tensor constant_initial_;
};

}  // namespace odeon
