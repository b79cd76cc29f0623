#pragma once

#include <map>
#include <vector>

#include "odeon/core/tensor.h"

namespace odeon {

/// The results that are wanted after some number of steps.
struct ResultsAt {
  int64_t steps;
  Tensor positions;  ///< Among all results.
  Tensor rows;       ///< Their trajectories, counted from the first of their group.
};

/// A Schedule as tensors on one device, for LibTorch and for GPU kernels.
struct ScheduleTensors {
  Tensor fixed;
  Tensor steps;
  /// `[most steps, signal columns, sets]`. Trajectories with the same signals share one set.
  Tensor signals;
  Tensor signal_set;
  Tensor first_result;
  Tensor result_steps;  ///< Int32.
  /// The last two on the CPU, if they came from there.
  Tensor host_first_result, host_result_steps;
  mutable std::map<int64_t, std::vector<std::vector<ResultsAt>>> grouped_results;

  int64_t most_steps() const { return signals.size(0); }
  ScheduleTensors to(at::Device device) const;

  /// For each group of `rows` trajectories, its results by ascending steps.
  const std::vector<std::vector<ResultsAt>>& results_in_groups(int64_t rows) const;
  const std::vector<ResultsAt>& results_by_step() const {
    return results_in_groups(steps.numel())[0];
  }
};

}  // namespace odeon
