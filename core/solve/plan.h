#pragma once

#include <memory>
#include <vector>

#include "odeon/core/compile/control.h"
#include "odeon/core/compile/schedule.h"
#include "odeon/core/solve/replay.h"
#include "odeon/core/solve/solution.h"
#include "odeon/core/solve/trajectories.h"

namespace odeon {

/// Some trajectories that are replayed together.
struct Leg {
  bool is_stiff = false;
  std::shared_ptr<const Schedule> schedule;
  /// Where its trajectories, and their results, lie among all. Undefined if it has all, in order.
  Tensor rows;
  Tensor results;

  Tensor own_rows(const Tensor& all) const { return chosen(all, rows); }
  Tensor own_results(const Tensor& all) const { return chosen(all, results); }

 private:
  static Tensor chosen(const Tensor& all, const Tensor& positions) {
    return positions.defined() ? all.index_select(0, positions.to(all.device())) : all;
  }
};

/// What a march found.
struct Plan {
  Solution solution;      ///< With states, unless the steps were known without them.
  std::vector<Leg> legs;  ///< If it kept records.

  /// The results of `run` for each leg, in the order of the trajectories.
  Tensor replay(const std::function<Tensor(const Leg&)>& run) const;
};

/// A trajectory, and the row of a march that stands for it.
struct Marched {
  int64_t trajectory;
  int64_t row;
};

/// A leg that has these trajectories, but no schedule yet.
Leg leg_for(const Trajectories& trajectories, const std::vector<Marched>& members);

/// The leg that repeats the records in `logs` for these trajectories.
Leg leg_of(const Replay& replay, const Trajectories& trajectories, const std::vector<Log>& logs,
           std::vector<Marched> members);
/// The same for a march on a GPU with these inputs, whose records stay there.
Leg leg_on_gpu(const Replay& replay, const Trajectories& trajectories, const ProgramInputs& inputs,
               const std::vector<Log>& logs, const std::vector<Marched>& members);

}  // namespace odeon
