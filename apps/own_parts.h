#pragma once

#include <functional>
#include <map>
#include <string>

#include "odeon/core/registry.h"
#include "odeon/models/model.h"

namespace odeon {

/// The parts of a model that are the calling program's code, such as Python functions and modules.
/// A run holds their trained numbers but not that code, so its configuration names them, under
/// `physics.own_physics` and `physics.own_networks`, and whoever opens it must bring them again.
struct OwnParts {
  PhysicsFactory physics;  ///< If set, in place of a module, a plug-in or equations.
  /// By the name of a learned term: makes its layers for one member of an ensemble.
  std::map<std::string, std::function<OwnLayers(size_t member)>> networks;

  void name_in(const Setting& config) const;
  /// Throws InputError unless the configuration names these parts, and no others.
  void require_named_by(const Setting& config) const;
  /// Throws InputError if it names a network that is not among these.
  void require_networks_of(const Setting& config) const;

  void install_networks(const std::vector<std::shared_ptr<Model>>& members) const;
};

}  // namespace odeon
