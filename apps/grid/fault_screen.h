#pragma once

#include <cmath>

#include "odeon/apps/stability/peak_solver.h"
#include "odeon/physics/grid/classical_model.h"

namespace odeon::grid {

/// Times are in seconds.
struct ScreenOptions {
  double fault_start = 0.1;
  double end = 3;              ///< Runs are judged up to this time.
  double limit = 180;          ///< The most degrees between any two machines of a stable run.
  double resolution = 0.001;   ///< Every multiple of this is tried as a duration,
  double longest = 1;          ///< up to this.
  std::optional<double> step;  ///< The first solver step; by default from the fastest machine.
  Place place;
};

void read_options(const Setting& block, ScreenOptions& options);

/// In the order of the ranking.
enum class Status : uint8_t { UnstableAtOnce, Critical, SolverFailure, StableThroughout, Islanded };

struct Clearing {
  Fault fault;
  Status status = Status::Critical;
  double stable = NAN;  ///< The last duration before the first unstable one, or the longest tried.
};

struct Swings {
  std::vector<double> times;
  Tensor angles;  ///< `[times, machines]`, in radians.
};

/// Finds critical clearing times. It tries every duration in order. They share one run with the
/// fault on, and their runs after clearing are a batch. The admittance is an argument of the
/// kernel, so one kernel serves all faults.
class FaultScreen {
 public:
  /// `model` must outlive this.
  FaultScreen(const ClassicalModel& model, const ScreenOptions& options,
              const Execution& execution);

  /// Halves the step around the first unstable duration until that stays the same.
  Clearing clearing_time(const Fault& fault);
  /// The run from the start of the fault to the end.
  Swings swings(const Fault& fault, double duration);

  const ClassicalModel& model() const { return model_; }
  const ScreenOptions& options() const { return options_; }

 private:
  void prepare(const Fault& fault);
  /// Runs each row of `starts` for its length, in equal steps no longer than `step`, and gives
  /// `samples` evenly spaced results for each.
  PeakSolver::Results run(const Tensor& admittance, const Tensor& starts,
                          const std::vector<double>& lengths, double step, int64_t samples = 1);
  Tensor states_at_clearing(int64_t first, int64_t count);
  /// Durations count in multiples of the resolution.
  FirstLoss first_loss(int64_t from, double step, int64_t batch);

  const ClassicalModel& model_;
  ScreenOptions options_;
  double step_;
  int64_t durations_;
  Tensor admittance_;  ///< What the kernel reads.
  PeakSolver solver_;
  std::map<std::array<int64_t, 3>, Task> tasks_;  ///< By runs, samples and steps between those.
  Tensor during_;                                 ///< The admittances of the present fault.
  Tensor after_;
  Tensor faulted_;  ///< The run with the fault on so far, one row for each duration.
};

}  // namespace odeon::grid
