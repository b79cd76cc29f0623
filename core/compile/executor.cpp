#include "odeon/core/compile/executor.h"

namespace odeon::compile {

Scored Executor::score(const Tensor& initial, const Tensor& fitted,
                       const std::shared_ptr<const Schedule>& schedule, const SquaredLoss& loss) {
  const auto results = run(initial, fitted, schedule);
  return {results.detach(), loss(results)};
}

void Executor::sensitivities_from(const Tensor& initial, const Tensor& of_initial,
                                  const Tensor& fitted, const Schedule& schedule,
                                  const SensitivityConsumer& consumer) {
  const auto moving = of_initial.size(2);
  Tensor first_results;
  if (moving > 0) {
    first_results = schedule.is_on_host() ? to_indices(schedule.first_result).to(initial.device())
                                          : schedule.tensors(0, initial.device()).first_result;
  }
  sensitivities(initial, fitted, schedule, [&](const Sensitivities& block) {
    const auto direct = block.jacobian.size(2) - initial.size(1);
    auto jacobian = block.jacobian.narrow(2, 0, direct);
    if (moving > 0) {
      const auto rows = at::searchsorted(first_results, block.results, false, true) - 1;
      jacobian = jacobian.clone();
      jacobian.slice(2, direct - moving) +=
          at::bmm(block.jacobian.slice(2, direct), of_initial.index_select(0, rows));
    }
    consumer({block.results, block.values, jacobian});
  });
}

}  // namespace odeon::compile
