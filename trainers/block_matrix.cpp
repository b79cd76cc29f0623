#include "odeon/trainers/block_matrix.h"

#include <algorithm>

namespace odeon {
namespace {

/// Undefined unless every matrix is positive definite.
Tensor damped_cholesky(Tensor matrices, double damping) {
  matrices = matrices.clone();
  matrices.diagonal(0, -2, -1) += damping;
  // The transpose is the same matrix, in the order that LAPACK wants.
  const auto [factors, failed] = at::linalg_cholesky_ex(matrices.mT());
  return failed.max().item<int>() == 0 ? factors : Tensor();
}

}  // namespace

BlockLayout::BlockLayout(const std::vector<int64_t>& block_of, at::Device device)
    : variables_(std::ssize(block_of)), shared_(std::ranges::count(block_of, kShared)) {
  if (shared_ == variables_) return;
  std::vector<int64_t> sizes(std::ranges::max(block_of) + 1);
  std::vector<int64_t> shared_variables;
  std::vector<int64_t> columns;
  for (int64_t variable = 0; const auto block : block_of) {
    columns.push_back(block == kShared ? std::ssize(shared_variables) : shared_ + sizes[block]++);
    if (block == kShared) shared_variables.push_back(variable);
    ++variable;
  }
  const auto size = std::ranges::max(sizes);
  std::vector<int64_t> own(sizes.size() * size, variables_);
  for (int64_t variable = 0; variable < variables_; ++variable) {
    if (block_of[variable] != kShared)
      own[block_of[variable] * size + columns[variable] - shared_] = variable;
  }
  block_of_ = to_indices(block_of).to(device);
  column_of_ = to_indices(columns).to(device);
  shared_variables_ = to_indices(shared_variables).to(device);
  own_ = to_indices(own).view({-1, size}).to(device);
}

double BlockLayout::cost(int64_t residuals) const {
  // Products within blocks are scattered, and so take about this many times as long.
  constexpr double kScattering = 10;
  const auto common = static_cast<double>(shared());
  const auto own = static_cast<double>(block_size());
  const auto rows = static_cast<double>(residuals + blocks() * block_size());
  return common * common * (common + rows) + kScattering * own * (own + common) * rows;
}

BlockRows BlockLayout::rows(const Tensor& leading, const Tensor& index,
                            const Tensor& slopes) const {
  if (index.size(1) == 0 && blocks() == 0 && leading.size(1) == width()) return {leading};
  const auto jacobian = at::constant_pad_nd(leading, {0, width() - leading.size(1)});
  if (blocks() == 0) return {jacobian.scatter_add_(1, index, slopes)};
  const auto look_up = [&](const Tensor& table) {
    return table.index_select(0, index.flatten()).view(index.sizes());
  };
  return {jacobian.scatter_add_(1, look_up(column_of_), slopes),
          look_up(block_of_).amax(1).clamp_min(0)};
}

Tensor BlockLayout::transposed_product(const BlockRows& rows, const Tensor& values) const {
  if (blocks() == 0) return at::mv(rows.jacobian.t(), values);
  const auto own = values.new_zeros(own_.sizes());
  own.index_add_(0, rows.blocks, rows.jacobian.slice(1, shared_) * values.unsqueeze(1));
  return join(at::mv(rows.jacobian.slice(1, 0, shared_).t(), values), own);
}

std::pair<Tensor, Tensor> BlockLayout::split(const Tensor& vector) const {
  if (blocks() == 0) return {vector, vector.new_zeros({0, 0})};
  return {vector.index_select(0, shared_variables_),
          at::constant_pad_nd(vector, {0, 1}).index_select(0, own_.flatten()).view(own_.sizes())};
}

Tensor BlockLayout::join(const Tensor& shared, const Tensor& own) const {
  if (blocks() == 0) return shared;
  return shared.new_zeros({variables_ + 1})
      .index_copy_(0, own_.flatten(), own.flatten())
      .index_copy_(0, shared_variables_, shared)
      .narrow(0, 0, variables_);
}

BlockMatrix::BlockMatrix(std::shared_ptr<const BlockLayout> its_layout, const Tensor& like)
    : layout(std::move(its_layout)),
      shared(like.new_zeros({layout->shared(), layout->shared()})),
      coupling(like.new_zeros({layout->blocks(), layout->block_size(), layout->shared()})),
      own(like.new_zeros({layout->blocks(), layout->block_size(), layout->block_size()})) {}

void BlockMatrix::add(const BlockRows& rows) {
  constexpr int64_t kPanel = 96;
  constexpr int64_t kMostProducts = 1 << 20;
  const auto common = rows.jacobian.slice(1, 0, layout->shared());
  // The matrix is symmetric, so only panels from the diagonal down are multiplied.
  for (int64_t first = 0; first < common.size(1); first += kPanel) {
    const auto panel = common.slice(1, first).t().mm(common.slice(1, first, first + kPanel));
    shared.slice(0, first).slice(1, first, first + kPanel) += panel;
    shared.slice(0, first, first + kPanel).slice(1, first + kPanel) += panel.slice(0, kPanel).t();
  }
  if (layout->blocks() == 0) return;
  const auto at_once = 1 + kMostProducts / (layout->block_size() * layout->width());
  for (int64_t first = 0; first < common.size(0); first += at_once) {
    const auto some = [&](const Tensor& all) { return all.slice(0, first, first + at_once); };
    const auto local = some(rows.jacobian).slice(1, layout->shared());
    // Scattering single numbers is far quicker than scattering short rows.
    const auto accumulate = [&](const Tensor& sums, const Tensor& other) {
      const auto products = (local.unsqueeze(2) * other.unsqueeze(1)).flatten(1);
      sums.flatten(1).scatter_add_(0, some(rows.blocks).unsqueeze(1).expand_as(products), products);
    };
    accumulate(own, local);
    accumulate(coupling, some(common));
  }
}

void BlockMatrix::sum_over(const Team& team) {
  shared = team.sum(shared);
  if (layout->blocks() == 0) return;
  coupling = team.sum(coupling);
  own = team.sum(own);
}

Tensor BlockMatrix::diagonal() const {
  return layout->join(shared.diagonal(), own.diagonal(0, 1, 2));
}

BlockMatrix BlockMatrix::scaled(const Tensor& factors) const {
  const auto [of_shared, of_own] = layout->split(factors);
  auto result = *this;
  result.shared = shared * of_shared.outer(of_shared);
  result.coupling = coupling * of_own.unsqueeze(2) * of_shared;
  result.own = own * of_own.unsqueeze(2) * of_own.unsqueeze(1);
  return result;
}

DampedSystem::DampedSystem(const BlockMatrix& matrix, double damping) : layout_(matrix.layout) {
  auto complement = matrix.shared;
  if (layout_->blocks() > 0) {
    own_factors_ = damped_cholesky(matrix.own, damping);
    if (!own_factors_.defined()) return;
    reduced_coupling_ =
        at::linalg_solve_triangular(own_factors_, matrix.coupling, false).flatten(0, 1);
    complement = complement - reduced_coupling_.t().mm(reduced_coupling_);
  }
  shared_factor_ = damped_cholesky(complement, damping);
}

DampedSystem::DampedSystem(const Tensor& matrix, double damping)
    : shared_factor_(damped_cholesky(matrix, damping)) {}

Tensor DampedSystem::solve(const Tensor& b) const {
  const auto forward = [](const Tensor& factor, const Tensor& x) {
    return at::linalg_solve_triangular(factor, x.unsqueeze(-1), false).squeeze(-1);
  };
  const auto backward = [](const Tensor& factor, const Tensor& x) {
    return at::linalg_solve_triangular(factor.mT(), x.unsqueeze(-1), true).squeeze(-1);
  };
  if (!own_factors_.defined()) return backward(shared_factor_, forward(shared_factor_, b));
  const auto [of_shared, of_own] = layout_->split(b);
  const auto half = forward(own_factors_, of_own);
  const auto remaining = of_shared - at::mv(reduced_coupling_.t(), half.flatten());
  const auto shared = backward(shared_factor_, forward(shared_factor_, remaining));
  const auto own = half - at::mv(reduced_coupling_, shared).view(half.sizes());
  return layout_->join(shared, backward(own_factors_, own));
}

}  // namespace odeon
