#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "odeon/models/model.h"
#include "odeon/trainers/loss.h"

namespace odeon {

/// One element of a `fit` binding.
struct Estimate {
  std::string name;   ///< Such as `inertia`, `inertia[2]`, or a state's name for its initial value.
  std::string owner;  ///< The node or episode, if each has its own value.
  double value;
  /// NaN if it was not computed, and infinite if the data cannot tell the value.
  double standard_error = NAN;
  /// The fit is good, and yet others can stand in for this value, or its error dwarfs it.
  bool unidentifiable = false;
};

/// Where the nodes' values of one element of a `pooled` fit come from.
struct Population {
  std::string name;
  double centre;
  double standard_error;  ///< Of the centre.
  /// The standard deviation between nodes. With one bound, that of the logarithm of the distance
  /// from it; with two, that of the logit.
  double spread;
};

/// What the elements of a fit are called in results.
std::vector<std::string> estimate_names(const FittedValue& fit);

/// The fitted values of a model, apart from embeddings. With the `variances` of its variables, they
/// get standard errors.
std::vector<Estimate> estimates_of(const Model& model, const Tensor& variances = {},
                                   bool is_good_fit = true);

}  // namespace odeon
