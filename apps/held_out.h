#pragma once

#include "odeon/apps/assessment.h"

namespace odeon {

/// A model's error on data that it was not fitted to, beside those of plain alternatives.
struct HeldOut {
  struct Row {
    std::string node;      ///< Empty for all nodes together.
    std::string variable;  ///< A long vector is one variable.
    double model;
    /// The node's previous episode again; within one episode, its last day, or without dates its
    /// last value.
    double persistence;
    double physics_only;  ///< With learned terms at their offsets and the rest fitted again; NaN
                          ///< without any.
    double coverage;      ///< The share of the observations inside the band; NaN without one.
  };

  Role role = Role::Test;  ///< Validation, if there are no test data.
  std::vector<Row> rows;   ///< Those for all nodes come first. Empty if nothing was held out.
};

/// `options` are those that trained the model.
HeldOut compare_held_out(const Problem& problem, const Assessment& assessment,
                         const TrainOptions& options, const Execution& execution);

}  // namespace odeon
