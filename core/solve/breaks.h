#pragma once

#include <map>
#include <vector>

#include "odeon/core/compile/routine.h"
#include "odeon/core/solve/solver_options.h"
#include "odeon/core/solve/time_formulas.h"
#include "odeon/core/solve/trajectories.h"

namespace odeon {

/// The times at which steps end for the sake of formulas of time. Equal lists are stored once.
struct Breaks {
  std::vector<double> times;   ///< Lists that ascend, each up to an infinite time.
  std::vector<int64_t> first;  ///< For each trajectory, where its list begins.

  std::span<const double> of(int64_t trajectory) const;
};

/// Runs `break_search` once for all trajectories that have the same formulas over the same time.
class BreakFinder {
 public:
  BreakFinder(const Dynamics& dynamics, int64_t most_breaks, const Execution& execution);

  /// For steps no longer than `options` allow. Throws InputError if there are too many.
  Breaks find(const Trajectories& trajectories, const Tensor& fitted, const SolverOptions& options);
  /// For each trajectory: its start, the times at which a formula or an input jumps or bends, and
  /// its end.
  std::vector<std::vector<double>> smooth_spans(const Trajectories& trajectories,
                                                const Tensor& fitted);

  bool depends_on_fitted() const;
  /// The derivative of a switch's time along each fitted column. `fixed` and `fitted` have one row.
  Tensor shift(double time, const Tensor& fixed, const Tensor& fitted) const;

 private:
  using Key = std::vector<double>;
  using List = std::shared_ptr<const std::vector<double>>;
  struct Group {
    TimeFormulas formulas;
    LightRoutine search;
    std::map<Key, List> known;  ///< Batches of training come back to the same episodes.
  };

  std::vector<const List*> search(Group& group, const Trajectories& trajectories,
                                  const Tensor& fitted, const SolverOptions& options) const;

  int64_t most_breaks_;
  std::vector<Group> groups_;
};

}  // namespace odeon
