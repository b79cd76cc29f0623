#pragma once

#include <string>
#include <vector>

#include "odeon/models/model.h"

namespace odeon {

struct ExplainOptions {
  int64_t degree = 3;              ///< Of the products of a network's inputs that are tried.
  std::vector<std::string> terms;  ///< Further formulas to try, such as `sin(delta)`.
};

struct ExplainedTerm {
  struct Part {
    std::string factor;  ///< `1` for the constant.
    double coefficient;
    double standard_error;
  };

  std::string name;
  std::vector<Part> parts;
  double r_squared;  ///< Of the formula against the network, along the training trajectories.

  std::string formula() const;
};

struct Explanation {
  std::vector<ExplainedTerm> terms;
  /// Errors on the training data, with the networks and with the formulas in their place.
  double network_rmse;
  double formula_rmse;
};

/// Turns each learned term into a short formula. Sparse regression on the network's values gives a
/// first one; its coefficients are then refitted to the data through the solver, and its terms
/// chosen again by what they do for that fit.
Explanation explain(const Model& model, const Problem& problem, const ExplainOptions& options = {},
                    const Execution& execution = {});

}  // namespace odeon
