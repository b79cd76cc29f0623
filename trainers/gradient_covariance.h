#pragma once

#include <vector>

#include "odeon/trainers/data_share.h"

namespace odeon {

/// Residuals that lie k samples apart have the correlation `share * decay^k`.
struct Correlation {
  double decay = 0;
  double share = 0;

  /// How many neighbours count as one.
  double persistence() const { return 1 + 2 * share * decay / std::max(1 - decay, 1e-9); }
};

/// J' C J, where C is the covariance of the residuals: that of the gradient, up to a factor of 4.
class GradientCovariance {
 public:
  /// `sizes` has the standard deviation of each of the residuals of `data`.
  GradientCovariance(const NormalEquations& equations, const DataShare& data, const Tensor& sizes);

  /// With a correlation for each observed column. It ends where the node or the block changes.
  BlockMatrix of_data(const std::vector<Correlation>& correlations) const;
  /// For the residuals of priors, which are independent and have this variance.
  BlockMatrix of_priors(double variance) const;

 private:
  Tensor correlated_rows(const std::vector<Correlation>& correlations) const;
  BlockMatrix product_of(const std::vector<BlockRows>& rows) const;

  const NormalEquations& equations_;
  const DataShare& data_;
  double mean_variance_;
  /// Of the data, in the order of the residuals and times their sizes, on the CPU. Undefined if J
  /// was too large to keep.
  BlockRows rows_;
  std::vector<BlockRows> prior_rows_;
};

}  // namespace odeon
