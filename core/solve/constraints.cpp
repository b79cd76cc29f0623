#include "odeon/core/solve/constraints.h"

#include <algorithm>

#include "odeon/core/compile/sparse_lu.h"

namespace odeon {
namespace {

std::shared_ptr<const SparsePattern> algebraic_block(const Ode& ode, const SparsePattern& whole) {
  std::vector<int> rank(ode.size(), -1);
  for (int i = 0; const auto state : ode.algebraic) rank[state] = i++;
  std::vector<MatrixEntry> entries;
  for (int k = 0; k < whole.entries(); ++k) {
    const MatrixEntry entry{rank[whole.rows()[k]], rank[whole.columns()[k]]};
    if (entry.column >= 0 && entry.row >= 0) entries.push_back(entry);
  }
  return std::make_shared<const SparsePattern>(std::ssize(ode.algebraic), std::move(entries));
}

void require_index_one(const Ode& ode, const std::shared_ptr<const SparsePattern>& block) {
  constexpr auto kAdvice =
      "the index of the system is above 1. Differentiate the constraint in time until an algebraic "
      "variable appears in it";
  const Buckets by_row(block->rows(), block->size());
  const Buckets by_column(block->columns(), block->size());
  for (int i = 0; i < block->size(); ++i) {
    const auto& name = ode.states[ode.algebraic[i]];
    ode.place.require(!by_row.of(i).empty(),
                      "the algebraic equation for '{}' depends on no algebraic variable, so {}",
                      name, kAdvice);
    ode.place.require(!by_column.of(i).empty(), "no algebraic equation depends on '{}', so {}",
                      name, kAdvice);
  }
  ode.place.require(SparseLu(block).structural_rank() == block->size(),
                    "some algebraic equations depend on fewer algebraic variables than their own "
                    "number, so {}",
                    kAdvice);
}

}  // namespace

Constraints::Constraints(const Ode& ode, const SparsePattern& jacobian)
    : positions_(to_indices(ode.algebraic)),
      merged_(at::arange(ode.size())
                  .index_copy(0, positions_, ode.size() + at::arange(positions_.numel()))),
      pattern_(algebraic_block(ode, jacobian)) {
  require_index_one(ode, pattern_);
}

Constraints::Linearised Constraints::linearise(const MomentFunction& equations, const Moment& at,
                                               bool differentiable) const {
  const Variable z(part(at.point.state));
  const auto all = equations(at.with_state(with_part(at.point.state, z.value())));
  const auto entries = z.jacobian(part(all), *pattern_);
  return {all, {pattern_, differentiable ? entries : entries.detach()}};
}

Tensor Constraints::rate(const MomentFunction& equations, const Moment& at) const {
  const auto [all, slopes] = linearise(equations, at, true);
  const auto only_y = with_part(all, at::zeros_like(part(all)));
  const auto drift =
      rate_of_change([&](const Moment& moved) { return part(equations(moved)); }, at, only_y, 1);
  return with_part(all, -slopes.solve(drift));
}

Tensor Constraints::solved(const MomentFunction& equations, const Moment& at,
                           const Tensor& solution) const {
  const auto state = with_part(at.point.state, solution.detach());
  const auto [all, slopes] = linearise(equations, at.with_state(state), false);
  return with_part(state, solution.detach() - slopes.solve(part(all)));
}

}  // namespace odeon
