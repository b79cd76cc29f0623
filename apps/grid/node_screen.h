#pragma once

#include "odeon/apps/grid/screen.h"
#include "odeon/apps/grid/subject.h"

namespace odeon::grid {

/// Screens any physics that has a fault of its own. Each node is a disturbance, and is run through
/// its first episode for different values of the parameter that `stability.duration` names.
class NodeScreen : public Screen {
 public:
  /// `subject` must outlive this.
  NodeScreen(const Subject& subject, const SearchOptions& options, const Execution& execution);

  Clearing clearing_time(size_t disturbance) override;
  Swings swings(size_t disturbance, double duration) override;

 private:
  PeakSolver::Results run(size_t node, const std::vector<double>& durations, double step,
                          int64_t samples = 1);
  Point start_of(size_t node, const std::vector<double>& durations) const;
  double first_step(size_t node) const;

  const Subject& subject_;
  const Definition& duration_;
  Port angles_;
  std::shared_ptr<const Timeline> nodes_;
  PeakSolver solver_;
};

}  // namespace odeon::grid
