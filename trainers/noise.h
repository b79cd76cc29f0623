#pragma once

#include <string>
#include <vector>

#include "odeon/core/data/data_options.h"
#include "odeon/core/tensor.h"
#include "odeon/trainers/verdict.h"

namespace odeon {

/// Observations beside their predictions, after any transform.
struct Comparison {
  Tensor observed;  ///< `[samples, variables]`, NaN where there is none.
  Tensor predicted;
  Tensor times;  ///< `[samples]`, as are the others.
  Tensor episodes;
  Tensor nodes;
};

/// What the residuals of one variable, or of one long vector, are like without their outliers.
struct VariableNoise {
  VariableFit fit;
  std::vector<int64_t> columns;
  int64_t count = 0;
  double spread = 1;  ///< Of the observations.
  double spread_with_outliers = 1;
  /// How many neighbouring residuals count as one: the integrated autocorrelation time.
  double persistence = 1;
  /// `fit.correlation` in units of its standard deviation for independent residuals.
  double significance = 0;
  bool is_uneven = false;  ///< The noise grows with the signal, or differs between nodes.
  /// It is a constant under noise, with nothing to explain, while the model follows another.
  bool is_steady = false;

  /// Whether the residuals could be noise, even if that is correlated, and not a misfit.
  bool is_near_noise() const;
  bool is_exact() const;
};

/// Tells noise from misfit and from outliers, by the residuals alone.
///
/// The noise of a variable has the standard deviation sqrt(a^2 + b^2 prediction^2), with b = 0
/// unless that is clearly less likely. Nodes may have a factor each. An outlier is far from the
/// model and from its neighbours, both by the noise overall and by the noise around it.
struct NoiseModel {
  NoiseModel(const Comparison& comparison, const std::vector<Observed>& observed);

  std::vector<VariableNoise> variables;
  Tensor sizes;     ///< `[samples, columns]`: the standard deviation of each residual.
  Tensor outliers;  ///< Like that, and true for each.

  /// The mean, over the variables that are not steady, of the share of their variance that is
  /// explained.
  double explained() const;
  bool has_structure() const;
  bool is_near_noise() const;
  bool is_exact() const;
  /// For two fits to the same data, whatever their weights.
  bool is_likelier_than(const NoiseModel& other) const;
  /// Whether the residuals give any reason to think that there is a better minimum.
  bool leaves_doubt() const;
};

}  // namespace odeon
