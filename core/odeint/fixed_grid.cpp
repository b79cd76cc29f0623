#include "odeon/core/odeint/fixed_grid.h"

#include <algorithm>
#include <numeric>

#include "odeon/core/odeint/parts.h"
#include "odeon/core/solve/stepper.h"

namespace odeon::odeint {
namespace {

constexpr double kMostFixedSteps = 1e8;

/// Unlike `to_indices`, this writes to no new tensor, which torch.func forbids.
Tensor indices_of(std::vector<int64_t> indices) {
  return at::from_blob(indices.data(), {std::ssize(indices)}, at::kLong).clone();
}

Tensor nodes_for(const Tensor& times, const Options& options) {
  if (options.grid.defined()) return options.grid;
  if (!options.step_size) return times;
  // In the arithmetic of the times, which decides how many steps there are.
  const auto steps = ((times[-1] - times[0]) / *options.step_size + 1).ceil().item<double>() - 1;
  require(steps <= kMostFixedSteps, "a step_size of {} needs more than {} steps",
          *options.step_size, kMostFixedSteps);
  const auto starts =
      at::arange(std::max(steps, 1.0), times.options()) * *options.step_size + times[0];
  return at::cat({starts, times.slice(0, -1)});
}

}  // namespace

FixedGrid::FixedGrid(const Tensor& times, const Options& options)
    : times_(times), nodes_(nodes_for(times, options)), is_cubic_(options.is_cubic) {
  if (nodes_.is_same(times_)) {
    needed_.resize(times.numel());
    std::ranges::iota(needed_, 0);
    return;
  }
  const auto all = numbers_in(nodes_);
  for (const double time : numbers_in(times)) {
    const int64_t after = std::lower_bound(all.begin() + 1, all.end() - 1, time) - all.begin();
    for (const auto node : {after - 1, after}) {
      if (needed_.empty() || needed_.back() < node) needed_.push_back(node);
    }
    before_.push_back(std::ssize(needed_) - 2);
  }
}

Tensor FixedGrid::interpolate(const Tensor& states, const Tensor& rates) const {
  if (before_.empty()) return states;
  const auto at_ends = [&](const Tensor& values) {
    const auto first = indices_of(before_).to(values.device());
    return std::pair(values.index_select(0, first), values.index_select(0, first + 1));
  };
  const auto [from, to] = at_ends(nodes_.index_select(0, indices_of(needed_)));
  const auto for_states = [&](const Tensor& values) {
    return values.to(states.options()).view({-1, 1, 1});
  };
  const auto fraction = for_states((times_ - from) / (to - from));
  const auto [begin, end] = at_ends(states);
  if (!is_cubic_) return begin + fraction * (end - begin);
  const auto [begin_rate, end_rate] = at_ends(rates);
  return hermite_cubic(begin, end, for_states(to - from), begin_rate, end_rate)(fraction);
}

}  // namespace odeon::odeint
