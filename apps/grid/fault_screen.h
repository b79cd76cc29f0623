#pragma once

#include "odeon/apps/grid/screen.h"
#include "odeon/apps/grid/subject.h"

namespace odeon::grid {

/// Times are in seconds.
struct ScreenOptions {
  double fault_start = 0.1;
  double end = 3;  ///< Runs are judged up to this time.
  SearchOptions search;
};

void read_options(const Setting& block, ScreenOptions& options);

/// Screens the disturbances of a grid. All durations of a fault share one run with the fault on,
/// and their runs after clearing are batches.
class FaultScreen : public Screen {
 public:
  FaultScreen(const Subject& subject, std::vector<Disturbance> disturbances,
              const ScreenOptions& options, const Execution& execution);

  Clearing clearing_time(size_t disturbance) override;
  /// From the start of the fault to the end.
  Swings swings(size_t disturbance, double duration) override;

 private:
  /// Runs each row of `starts` from its time in `from` to that in `to`, in `steps` equal steps for
  /// each of `samples` results.
  PeakSolver::Results run(const NetworkTensors& network, const Tensor& starts,
                          const std::vector<double>& from, const std::vector<double>& to,
                          int64_t steps, int64_t samples = 1);
  /// Lengthens `faulted`, the run with the fault on, until it has a row for this duration.
  void run_fault(const NetworkTensors& network, int64_t duration, Tensor& faulted);

  GridAtRest rest_;
  std::vector<Disturbance> disturbances_;
  double fault_start_;
  double step_;
  PeakSolver solver_;
  std::map<std::array<int64_t, 3>, Task> tasks_;  ///< By runs, samples and steps between those.
};

}  // namespace odeon::grid
