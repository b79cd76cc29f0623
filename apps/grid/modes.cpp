#include "odeon/apps/grid/modes.h"

#include <torch/csrc/autograd/autograd.h>

#include <algorithm>

namespace odeon::grid {
namespace {

constexpr int64_t kJacobianRowsAtOnce = 256;
constexpr int64_t kLeadingStates = 3;

Tensor jacobian_at(const GridAtRest& rest) {
  std::vector<Tensor> blocks;
  for (const auto& seeds : at::eye(rest.system->states(), at::kDouble).split(kJacobianRowsAtOnce)) {
    const auto states = rest.point.state.repeat({seeds.size(0), 1}).requires_grad_();
    blocks.push_back(torch::autograd::grad({rest.rate(states)}, {states}, {seeds})[0]);
  }
  return at::cat(blocks);
}

}  // namespace

std::vector<Mode> find_modes(const GridAtRest& rest) {
  const auto& system = *rest.system;
  const auto& place = rest.physics->model().grid.place;
  place.require(system.states() <= kMostStatesForModes, "has {} states, and modes takes at most {}",
                system.states(), kMostStatesForModes);
  const auto whole = jacobian_at(rest);
  if (!whole.isfinite().all().item<bool>())
    throw NumericalError(place.text + ": the equations are not finite at rest");
  std::vector<int64_t> moving;
  for (int64_t i = 0; i < system.states(); ++i) {
    if (!std::ranges::contains(system.algebraic(), i)) moving.push_back(i);
  }
  const auto block = [&](const std::vector<int64_t>& rows, const std::vector<int64_t>& columns) {
    return whole.index_select(0, to_indices(rows)).index_select(1, to_indices(columns));
  };
  auto matrix = block(moving, moving);
  if (const auto& held = system.algebraic(); !held.empty())
    matrix -= block(moving, held).mm(at::linalg_solve(block(held, held), block(held, moving)));

  const auto [values, right] = at::linalg_eig(matrix);
  const auto left = std::get<0>(at::linalg_inv_ex(right));
  auto shares = (right.t() * left).abs().nan_to_num();
  shares = shares / shares.sum(1, true);
  const auto rotors = 2 * std::ssize(rest.physics->model().names);
  const auto of_rotors = to_vector(shares.narrow(1, 0, rotors).sum(1));
  const auto leading = std::get<1>(shares.topk(std::min(kLeadingStates, shares.size(1)), 1));
  const auto parts = to_vector(at::view_as_real(values));
  const auto names = system.result_columns();
  std::vector<Mode> modes;
  for (int64_t i = 0; i < values.numel(); ++i) {
    const Complex value(parts[2 * i], parts[2 * i + 1]);
    if (value.imag() < 0 || std::max(value.real(), value.imag()) < kSlowestMode) continue;
    auto& mode = modes.emplace_back(value, of_rotors[i]);
    for (const double state : to_vector(leading[i]))
      mode.leading.push_back(names[moving[static_cast<size_t>(state)]]);
  }
  std::ranges::sort(modes, {}, &Mode::damping_percent);
  return modes;
}

}  // namespace odeon::grid
