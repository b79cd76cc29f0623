#pragma once

#include <memory>

#include "odeon/core/options/setting.h"
#include "odeon/core/physics.h"

namespace odeon {

/// Adds the modules that ship with Odeon to the registry, once.
void register_builtin_physics();

/// The module that a `physics:` block names by `module`, `plugin` or `equations`.
std::shared_ptr<const Physics> read_physics(const Setting& block);

}  // namespace odeon
