#include "odeon/core/compile/schedule_tensors.h"

namespace odeon {

ScheduleTensors ScheduleTensors::to(at::Device device) const {
  // Signals may be a transposed view, which a GPU puts in order sooner than the host.
  return {fixed.to(device).contiguous(),
          steps.to(device),
          signals.to(device).contiguous(),
          signal_set.to(device),
          first_result.to(device),
          result_steps.to(device),
          host_first_result,
          host_result_steps};
}

const std::vector<std::vector<ResultsAt>>& ScheduleTensors::results_in_groups(int64_t rows) const {
  auto& groups = grouped_results[rows];
  if (!groups.empty()) return groups;
  const auto& first = host_first_result.defined() ? host_first_result : first_result;
  const auto& taken = host_result_steps.defined() ? host_result_steps : result_steps;
  const auto owners =
      at::searchsorted(first, at::arange(taken.numel(), first.options()), false, true) - 1;
  const auto stride = most_steps() + 1;
  const auto [keys, order] = (owners.floor_divide(rows) * stride + taken).sort(true, 0, false);
  const auto positions = order.to(steps.device());
  const auto own_rows = owners.index_select(0, order).remainder(rows).to(steps.device());

  groups.resize((steps.numel() + rows - 1) / rows);
  const auto all_keys = at::arange(std::ssize(groups) * stride + 1, first.options());
  const auto bounds = at::searchsorted(keys, all_keys).cpu();
  const auto* bound = bounds.const_data_ptr<int64_t>();
  for (int64_t key = 0; key + 1 < bounds.numel(); ++key) {
    if (bound[key] == bound[key + 1]) continue;
    groups[key / stride].push_back({key % stride, positions.slice(0, bound[key], bound[key + 1]),
                                    own_rows.slice(0, bound[key], bound[key + 1])});
  }
  return groups;
}

}  // namespace odeon
