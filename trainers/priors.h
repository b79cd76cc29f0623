#pragma once

#include <memory>
#include <vector>

#include "odeon/trainers/estimates.h"

namespace odeon {

/// The `prior` and `pooled` keys of a model's fits, as further residuals of its loss.
///
/// A pooled value is normal about its population's centre, in the units of `FittedValue::raw`, so
/// one with a single bound is log-normal. The centres are variables of the fit. The spreads, and
/// the noise that priors are weighed against, are estimated between fits (MacKay 1992).
class Priors {
 public:
  /// Null if the model has none. Until `update`, the data's residuals have this variance.
  static std::shared_ptr<Priors> of(const Model& model, double noise_variance);

  /// Differentiable along the fits and the centres.
  Tensor residuals() const;
  /// `position` is that of the first among all residuals.
  void add(int64_t position, NormalEquations& equations) const;

  /// From the variances of all variables at a minimum, and that of the data's residuals, unless it
  /// is NaN. Gives the largest relative change.
  double update(const Tensor& variances, double noise_variance);
  double noise_variance() const { return noise_variance_; }
  /// `variances` may be undefined.
  std::vector<Population> populations(const Tensor& variances) const;

  Tensor centres;  ///< Of all pooled elements. They follow the model's variables.

 private:
  struct Part {
    std::shared_ptr<const FittedValue> fit;
    Fit options;
    int64_t first_variable;
    int64_t first_centre;
    Tensor spreads;  ///< Of a pooled fit, for each element.
  };
  /// Residuals that each depend on one or two variables; all are `[count, 1 or 2]`.
  struct Terms {
    Tensor residuals;
    Tensor index;
    Tensor slopes;
  };

  Tensor centres_of(const Part& part, const Tensor& all) const;
  Terms pooling_terms(const Part& part) const;
  Terms prior_terms(const Part& part, const Prior& prior) const;
  std::vector<Terms> terms() const;

  std::vector<Part> parts_;
  int64_t model_variables_ = 0;
  double noise_variance_ = 0;
};

}  // namespace odeon
