#include "odeon/trainers/gradient_covariance.h"

#include <algorithm>
#include <cmath>

namespace odeon {

GradientCovariance::GradientCovariance(const NormalEquations& equations, const DataShare& data,
                                       const Tensor& sizes)
    : equations_(equations),
      data_(data),
      mean_variance_(data.team.sum(sizes.square().sum().item<double>()) /
                     static_cast<double>(equations.residuals)) {
  if (equations.kept_rows().empty()) return;
  const auto count = sizes.numel();
  rows_ = {at::zeros({count, equations.matrix.layout->width()}, at::kDouble),
           at::zeros({count}, at::kLong)};
  for (const auto& kept : equations.kept_rows()) {
    const auto positions = kept.positions.cpu();
    if (positions.numel() > 0 && positions[0].item<int64_t>() >= count) {
      prior_rows_.push_back(kept);
      continue;
    }
    rows_.jacobian.index_copy_(0, positions, kept.jacobian.cpu());
    if (kept.blocks.defined()) rows_.blocks.index_copy_(0, positions, kept.blocks.cpu());
  }
  rows_.jacobian *= sizes.reshape({-1, 1});
}

BlockMatrix GradientCovariance::product_of(const std::vector<BlockRows>& rows) const {
  const auto device = equations_.gradient.device();
  BlockMatrix product(equations_.matrix.layout, equations_.gradient);
  for (const auto& [jacobian, blocks] : rows)
    product.add({jacobian.to(device), blocks.defined() ? blocks.to(device) : blocks});
  product.sum_over(data_.team);
  return product;
}

/// L' J, where L L' is the correlation matrix of a first-order autoregression. That is a recursion
/// back in time.
Tensor GradientCovariance::correlated_rows(const std::vector<Correlation>& correlations) const {
  auto result = rows_.jacobian.clone();
  const auto width = result.size(1);
  const auto columns = std::ssize(correlations);
  const auto owners = data_.timeline->episode_of_samples();
  const auto weights = data_.misfit.weights.accessor<double, 2>();
  const auto* blocks = rows_.blocks.const_data_ptr<int64_t>();
  const auto run_of = [&](int64_t row) {
    return std::pair(data_.timeline->episodes[owners[row / columns]].node, blocks[row]);
  };
  const auto row_at = [&, all = result.data_ptr<double>()](int64_t row) {
    return all + row * width;
  };
  for (int64_t k = 0; k < columns; ++k) {
    const auto [decay, share] = correlations[k];
    const double fresh = std::sqrt(1 - decay * decay);
    int64_t later = -1;
    for (auto sample = std::ssize(owners) - 1; sample >= 0; --sample) {
      if (weights[sample][k] == 0) continue;
      const auto row = sample * columns + k;
      auto* own = row_at(row);
      auto* next = later >= 0 && run_of(later) == run_of(row) ? row_at(later) : nullptr;
      for (int64_t j = 0; j < width; ++j) {
        own[j] *= std::sqrt(share);
        if (next == nullptr) continue;
        own[j] += decay * next[j];
        next[j] *= fresh;
      }
      later = row;
    }
  }
  return result;
}

BlockMatrix GradientCovariance::of_data(const std::vector<Correlation>& correlations) const {
  if (!rows_.jacobian.defined()) {
    // As if all residuals were alike, and their derivatives changed slowly.
    const auto longest = std::ranges::max(correlations, {}, &Correlation::persistence);
    return equations_.matrix.scaled(
        at::full_like(equations_.gradient, std::sqrt(mean_variance_ * longest.persistence())));
  }
  std::vector<double> shares;
  std::ranges::transform(correlations, std::back_inserter(shares), &Correlation::share);
  if (std::ranges::max(shares) == 0) return product_of({rows_});
  const auto white =
      (1 - to_tensor(shares)).clamp_min(0).sqrt().repeat(data_.misfit.weights.size(0));
  return product_of({{rows_.jacobian * white.unsqueeze(1), rows_.blocks},
                     {correlated_rows(correlations), rows_.blocks}});
}

BlockMatrix GradientCovariance::of_priors(double variance) const {
  return product_of(prior_rows_).scaled(at::full_like(equations_.gradient, std::sqrt(variance)));
}

}  // namespace odeon
