#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "odeon/core/compile/schedule_tensors.h"

namespace odeon {

/// The sum of `((results - targets) * weights)^2`, with both like the results and contiguous.
struct SquaredLoss {
  Tensor targets;
  Tensor weights;

  bool empty() const { return !targets.defined(); }
  Tensor operator()(const Tensor& results) const {
    const auto terms = ((results - targets) * weights).flatten();
    return terms.dot(terms);
  }
};

struct Scored {
  Tensor results;  ///< Without gradients.
  Tensor loss;
};

/// All that a scan needs which training does not change: how many steps each trajectory takes,
/// what each step sees, and after which steps results are wanted.
///
/// One that was made on a GPU has only `fixed` and `placed`; `on_host` gives the rest.
struct Schedule : std::enable_shared_from_this<Schedule> {
  Tensor fixed;  ///< Float64 `[trajectories, fixed columns]`, contiguous.
  std::vector<int64_t> steps;
  /// Writes `[count][signal columns]` for steps from `first` on. It may be called from several
  /// threads, and for steps past a trajectory's last, which are computed but never used.
  std::function<void(int64_t trajectory, int64_t first, int64_t count, double* out)> signals;
  /// For each trajectory, the first whose signals are the same. Empty if they may all differ.
  std::vector<int64_t> signal_twins;

  /// Trajectory n has the results from `first_result[n]` up to `first_result[n + 1]`.
  std::vector<int64_t> first_result{0};
  /// For each result, the steps taken before it: ascending within a trajectory, 0 for the start.
  std::vector<int32_t> result_steps;

  /// The same on each device that has asked for it.
  mutable std::vector<std::unique_ptr<const ScheduleTensors>> placed;

  const ScheduleTensors& tensors(int64_t signal_columns, at::Device device) const;
  bool is_on_host() const { return static_cast<bool>(signals); }
  std::shared_ptr<const Schedule> on_host() const;
  /// The first steps of the first `count` trajectories, on the host, with one result for each.
  std::shared_ptr<const Schedule> beginning(int64_t count, int64_t most_steps = INT32_MAX) const;

  int64_t twin_of(int64_t trajectory) const {
    return signal_twins.empty() ? trajectory : signal_twins[trajectory];
  }
  int64_t trajectories() const { return fixed.size(0); }
  std::span<const int32_t> results_of(int64_t trajectory) const {
    return std::span(result_steps)
        .subspan(first_result[trajectory], first_result[trajectory + 1] - first_result[trajectory]);
  }
};

std::shared_ptr<const Schedule> schedule_of(ScheduleTensors tensors);

/// One step and one result for each row of `fixed` and `signals`.
std::shared_ptr<const Schedule> single_steps(const Tensor& fixed, const Tensor& signals);

/// Some of a scan's results, with their derivatives.
struct Sensitivities {
  Tensor results;  ///< `[count]`: positions among all results.
  Tensor values;   ///< `[count, outputs]`
  /// `[count, outputs, columns]`, along the weights laid end to end, then the result's own
  /// trajectory's fitted columns, then its initial carry.
  Tensor jacobian;

  Sensitivities to(at::Device device) const {
    return {results.to(device), values.to(device), jacobian.to(device)};
  }
};
using SensitivityConsumer = std::function<void(const Sensitivities&)>;

}  // namespace odeon
