#pragma once

#include "odeon/apps/commands.h"
#include "odeon/apps/stability/options.h"
#include "odeon/models/model.h"
#include "odeon/physics/grid/power_grid.h"

namespace odeon::grid {

/// What `screen` and `modes` study: a case with its machines, a configuration, or a trained run.
struct Subject {
  /// Without `machines`, `options.input` is a configuration or a run, and the assignments with a
  /// dot in their key change that.
  Subject(const command::Options& options, const std::filesystem::path& machines,
          const Execution& execution);

  /// Null for other physics.
  const PowerGrid* grid() const;

  Setting settings;                          ///< The command's own.
  std::vector<std::filesystem::path> files;  ///< All that it was read from.
  std::string configuration;                 ///< With its assignments; empty for a case.
  StabilityOptions stability;
  Problem problem;
  std::shared_ptr<Model> model;
};

/// A subject's grid at its equilibrium, with the values of its first node, and with a network that
/// can be switched.
struct GridAtRest {
  explicit GridAtRest(const Subject& subject);

  /// The system's `rhs` for rows of states.
  Tensor rate(const Tensor& states) const;

  std::shared_ptr<PowerGrid> physics;
  std::shared_ptr<const System> system;
  Networks networks;
  Point point;  ///< One row.
};

}  // namespace odeon::grid
