#pragma once

#include <vector>

#include "odeon/core/data/records.h"
#include "odeon/core/system/system.h"

namespace odeon {

/// The role of each node, by the names in `data.split`. Throws InputError for an unknown name, if
/// no node is left to train on, or if a node that is held out has a value of its own to fit.
std::vector<Role> roles_of_nodes(const std::vector<Node>& nodes, const System& system,
                                 const DataOptions& data);

}  // namespace odeon
