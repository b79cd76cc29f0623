#include "odeon/core/compile/chain_rule.h"

#include <algorithm>

namespace odeon::compile {

void chain_steps(const StepLineariser& lineariser, const ScheduleTensors& schedule,
                 const Tensor& initial, const SensitivityConsumer& consumer) {
  constexpr int64_t kMostJacobianElements = 32 << 20;
  const auto direct = lineariser.first_carry_column;
  const auto carried = initial.size(1);
  const auto elements = std::max<int64_t>(lineariser.outputs * lineariser.columns, 1);
  const auto rows = std::clamp<int64_t>(kMostJacobianElements / elements, 1, lineariser.most_rows);
  for (int64_t first = 0; const auto& results : schedule.results_in_groups(rows)) {
    auto carry = initial.slice(0, first, first + rows);
    auto chained = initial.new_zeros({carry.size(0), carried, lineariser.columns});
    chained.narrow(2, direct, carried).diagonal(0, 1, 2).fill_(1);
    for (int64_t taken = 0; const auto& wanted : results) {
      for (; taken < wanted.steps; ++taken) {
        const auto [outputs, own] = lineariser.function(first, taken, carry);
        carry = outputs;
        chained = own.narrow(2, direct, carried).bmm(chained);
        chained.narrow(2, 0, direct) += own.narrow(2, 0, direct);
      }
      consumer({wanted.positions, carry.index_select(0, wanted.rows),
                chained.index_select(0, wanted.rows)});
    }
    first += rows;
  }
}

}  // namespace odeon::compile
