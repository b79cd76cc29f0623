#include "odeon/core/compile/schedule.h"

#include <algorithm>
#include <numeric>

namespace odeon {

std::shared_ptr<const Schedule> single_steps(const Tensor& fixed, const Tensor& signals) {
  auto schedule = std::make_shared<Schedule>();
  const auto count = fixed.size(0);
  schedule->fixed = fixed.contiguous();
  schedule->steps.assign(count, 1);
  schedule->result_steps.assign(count, 1);
  schedule->first_result.resize(count + 1);
  std::iota(schedule->first_result.begin(), schedule->first_result.end(), 0);
  schedule->signals = [values = to_vector(signals), columns = signals.size(1)](
                          int64_t row, int64_t /*first*/, int64_t /*count*/, double* out) {
    std::copy_n(values.data() + row * columns, columns, out);
  };
  return schedule;
}

}  // namespace odeon
