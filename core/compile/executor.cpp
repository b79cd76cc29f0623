#include "odeon/core/compile/executor.h"

namespace odeon::compile {

Scored Executor::score(const Tensor& initial, const Tensor& fitted,
                       const std::shared_ptr<const Schedule>& schedule, const SquaredLoss& loss) {
  const auto results = run(initial, fitted, schedule);
  return {results.detach(), loss(results)};
}

}  // namespace odeon::compile
