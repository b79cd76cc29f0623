#pragma once

#include "odeon/core/compile/gpu/abi.h"
#include "odeon/core/compile/schedule.h"

namespace odeon::compile {

/// A Schedule in device memory. Trajectories with the same signals share one copy of them.
class DeviceSchedule {
 public:
  DeviceSchedule(const Schedule& schedule, int64_t signal_columns, at::Device device);

  /// A launch for `count` trajectories from `first` on, with the schedule's fields filled in.
  OdeonLaunch launch(int64_t first, int64_t count) const;

  int64_t most_steps() const { return signals_.size(0); }
  int64_t results() const { return result_steps_.numel(); }

 private:
  Tensor steps_, block_steps_, signal_set_, signals_, first_result_, result_steps_, fixed_;
};

}  // namespace odeon::compile
